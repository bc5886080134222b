"""These tests cover ranking, embedders, and the tools by which agents use collections."""

import json

import pytest
from conftest import ROOT, agent_using, exported, found, memory, mentals, write, write_rows
from hypothesis import given
from hypothesis import strategies as st
from scripted import Raw, call, calls, done

from mentals.memory.dates import day_terms, named_dates, possible_days
from mentals.memory.words import terms

TOOLS = agent_using(
    *("list_collections", "create_collection", "delete_collection", "add_to_collection"),
    *("find_in_collection", "add_fact", "rate_memory"),
)


def unrelated_rows(*texts):
    """Write a file of rows that are not each other's neighbours."""
    return write_rows("a.jsonl", *({"text": text, "source": text} for text in texts))


def best(*queries):
    lines = memory("search", "c", "-", "-k", 1, piped="\n".join(queries)).out.splitlines()
    return [hit["text"] for line in lines for hit in json.loads(line)]


def fact(subject, relation, object):
    fields = {"subject": subject, "relation": relation, "object": object}
    return {"name": "add_fact", "collection_name": "c", **fields}


def test_words_are_found_in_any_script(store):
    cases = {
        "我的猫喜欢什么": "我的猫喜欢吃鱼和睡觉",
        "北京的天气": "明天北京天气很冷",
        "ร้านกาแฟ": "ฉันชอบไปร้านกาแฟใกล้บ้าน",
        "東京タワー": "昨日は東京タワーに行きました",
        "학교": "나는 학교에 간다",
        "КНИГА": "Он читает книги",
        "cafe": "Meet at the Café",
        "swim": "She was swimming",
        "집이 어디야": "우리 집은 부산에 있다",
        "ירושלים": "הכלב שלי גר בירושלים",
        "Wroclaw": "We met in Wrocław",
        "WHO": "A report by the WHO",
        "Don": "Don called",
        "C++": "It is written in C++",
        "C#": "It is written in C#",
        "किताब": "मेरी किताब मेज़ पर है",
    }
    memory("add", "c", unrelated_rows(*cases.values()))
    assert best(*cases) == list(cases.values())


def test_a_short_exact_match_is_found_behind_many_newer_ones(store):
    wordy = (
        f"Item {number} mentions a refund and, far on, some policy too" for number in range(150)
    )
    memory("add", "c", unrelated_rows("Refund policy", *wordy))
    assert best("refund policy") == ["Refund policy"]


def test_bare_rows_do_not_pass_a_match_for_being_near_a_better_one():
    rows = ["Parking permits", "The office wifi password is otter", "Our cat", "Milk", "Guest wifi"]
    memory("add", "c", write_rows("a.jsonl", *rows))
    assert found("office wifi password", k=2) == [rows[1], rows[4]]


def test_vectors_find_what_words_do_not(store, vectors):
    vectors.synonyms = {"automobile": "car"}
    memory("add", "c", unrelated_rows("the bread is stale", "the car is blue", "the sea is cold"))
    assert best("automobile") == ["the car is blue"]


def test_neighbours_authors_and_dates(store):
    def said(author, text, time="2022-01-10", source="talk"):
        return {"author": author, "text": text, "time": time, "source": source}

    rows = [
        said("Ann", "What do you call your new parrot?"),
        said("Cy", "Nonsense", source="other"),
        said("Bo", "Pistachio, of course."),
        said("Ann", "I baked bread", "5 March 2023", "1"),
        said("Bo", "I baked bread too", "2023-07-01T10:00:00Z", "2"),
        said("Ann", "I baked more bread", 1700000000, "3"),
    ]
    memory("add", "c", write_rows("a.jsonl", *rows))
    assert found("the parrot") == [rows[0]["text"], "Pistachio, of course."]
    queries = ["Bo's bread", "bread in March", "bread on July 1st, 2023", "bread 2023-11-14"]
    assert best(*queries) == [rows[at]["text"] for at in (4, 3, 4, 5)]


def test_names_and_queries_stay_text(store, run):
    name, text = 'it\'s "x"; DROP TABLE items; -- %s ? \0 ../é', "a\0b & !c:* 'quoted' needle %s ?"
    replies = [
        call("add_to_collection", collection_name=name, content=f"{text} \ud800"),
        call("find_in_collection", collection_name=name, search_text=f'NEAR("{text}" OR) \\'),
    ]
    (hit,) = run(TOOLS, *replies, done(), args=["--json"]).json["memories"]
    assert hit["collection"] == name
    assert hit["text"] == f"{text} \ufffd"
    assert [each["name"] for each in memory("list", "--json").json] == [name]
    memory("add", "c", unrelated_rows(text))
    assert best("needle\0", "' OR 1=1 --needle", "(((", "*") == [text, text]


def test_the_tools_of_a_collection(store, vectors, run, endpoint):
    add = call("add_to_collection", collection_name="pets", content="Rex is a dog")
    result = run(
        TOOLS,
        *(
            call("create_collection", arguments={"name": "pets"}),
            add,
            add,
            call("list_collections"),
        ),
        call("find_in_collection", collection_name="pets", search_text="dog"),
        call("find_in_collection", collection_name="pest", search_text="dog"),
        call("add_to_collection", collection_name="pets", content=" "),
        *(call("delete_collection", arguments={"name": "pets"}), call("list_collections"), done()),
    )
    assert result.status == 0
    assert "recalled 1 from pets" in result.err
    assert "`pets` was made" in endpoint.told(1)
    assert endpoint.told(4).endswith("pets")
    assert endpoint.told(5).count("Rex is a dog") == 1
    assert "did you mean `pets`" in endpoint.told(6)
    assert "`content` is empty" in endpoint.told(7)
    assert "no collections" in endpoint.told(9)


def test_the_directive_recalls_before_the_first_request(store, run, endpoint):
    source = "{{where}}c{{/where}}\n# root\n## memory: {{where}}\nAnswer."
    first = run(source, done(), args=["anything"])
    assert first.status == 0
    assert "there is no collection `c`" in first.err
    assert "memory:\nnothing" in endpoint.told()
    memory("add", "c", unrelated_rows("The key is under the mat", "Milk is in the fridge"))
    result = run(source, done(), args=["where is the key", "--json"])
    assert "under the mat" in endpoint.text()
    assert "fridge" not in endpoint.text()
    assert [hit["text"] for hit in result.json["memories"]] == ["The key is under the mat"]
    assert result.json["usage"]["steps"] == 1
    assert "under the mat" in result.err


@pytest.mark.parametrize("embedder", ["none", "toy"])
def test_a_two_hop_question_finds_both_halves(store, vectors, run, monkeypatch, embedder):
    monkeypatch.setenv("MENTALS_VDB_EMBEDDER", embedder)
    facts = [
        fact("Ingrid", "works at", "Norvik Marine"),
        fact("Norvik Marine", "is based in", "Bergen"),
    ]
    for number in range(30):
        facts += [fact(f"Colleague{number}", "works at", "Norvik Marine")]
        facts += [fact(f"Person{number}", "works at", f"Firm{number} Marine")]
        facts += [fact(f"Firm{number} Marine", "is based in", f"Town{number}")]
    assert run(TOOLS, calls(*facts), done()).status == 0
    first, second = memory("search", "c", "In which city does Ingrid work?", "-k", 2).json
    assert first["text"] == "Ingrid works at Norvik Marine"
    assert second["text"] == "Norvik Marine is based in Bergen"
    assert second["chain"] == [first["text"]]


def test_a_text_leads_to_the_facts_about_what_it_names(run):
    memory("add", "c", unrelated_rows("My dentist is Dr Okafor."))
    run(
        TOOLS,
        calls(fact("Okafor", "practises in", "Leeds"), fact("Leeds", "is in", "England")),
        done(),
    )
    hits = memory("search", "c", "dentist").json
    assert [len(hit.get("chain", ())) for hit in hits] == [0, 1, 2]


def test_ratings_change_later_searches(store, run, endpoint):
    memory("add", "c", unrelated_rows("tea with milk", "tea with lemon", "tea with honey"))
    order = found("tea", "number")

    def rate(number, useful):
        return call("rate_memory", collection_name="c", number=number, useful=useful)

    run(TOOLS, rate(order[0], False), rate(order[2], "true"), rate(10**30, True), done())
    assert found("tea", "number") == order[::-1]
    assert "no memory with the number" in endpoint.told()


def test_prefixes_and_a_change_of_embedder(store, vectors, monkeypatch):
    write("config.toml", '[vdb]\nquery_prefix = "query: "\npassage_prefix = "passage: "')
    memory("add", "my c", unrelated_rows("the sea"))
    assert found("sea", collection="my c") == ["the sea"]
    assert vectors.embedded == ["passage: the sea", "query: sea"]

    def needs_reembedding():
        for args in (["search", "my c", "sea"], ["add", "my c", write("b.txt", "land")]):
            result = mentals("memory", *args)
            assert result.status == 2
            assert "mentals memory reembed 'my c'" in result.err
        memory("reembed", "my c")
        assert found("sea", collection="my c") == ["the sea"]

    vectors.dimensions = 8
    needs_reembedding()
    monkeypatch.setenv("MENTALS_VDB_EMBEDDER", "none")
    needs_reembedding()


@pytest.mark.parametrize("answer", [Raw({}, 404), Raw({"data": []}), Raw("<html>")])
def test_a_failing_embedder_is_exit_3(vectors, answer):
    vectors.embed = lambda _: answer
    result = mentals("memory", "add", "c", unrelated_rows("x"))
    assert result.status == 3
    assert "the embedder `toy`" in result.err


def test_without_an_embedder_it_says_so(monkeypatch, tmp_path):
    write(tmp_path / "site/sitecustomize.py", "import sys; sys.modules['onnxruntime'] = None")
    env = {"PYTHONPATH": str(tmp_path / "site")}
    monkeypatch.delenv("MENTALS_VDB_EMBEDDER")
    assert mentals("memory", "add", "c", unrelated_rows("the sea"), env=env).status == 0
    result = mentals("memory", "search", "c", "sea", env=env)
    assert result.status == 0
    assert len(result.json) == 1
    assert "words alone" in result.err
    assert "[memory]" in result.err


@given(st.text())
def test_terms_and_dates_take_any_text(text):
    assert all(term and "\0" not in term and term[0] not in "#@" for term in terms(text))
    assert all(term.startswith("#") for term in named_dates(text))
    assert all(len(day_terms(day)) == 5 for day in possible_days(text))


@given(st.dates(), st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "%Y年%m月%d日"]))
def test_a_date_in_a_query_meets_the_same_date_in_a_row(date, form):
    written = date.replace(year=1972 + date.year % 16 * 4).strftime(form)
    (day,) = possible_days(written)
    assert named_dates(f"what happened on {written}?")[0] == f"#{day}"


@pytest.mark.local_model
def test_the_local_embedder_finds_by_meaning_and_leaves_other_scripts_to_words(store):
    texts = [
        "The physician prescribed pills",
        "We sailed to the island",
        "他在北京工作",
        "她喜欢喝茶",
    ]
    added = memory("add", "c", unrelated_rows(*texts))
    assert "%|" not in added.err
    assert best("medicine from a doctor", "a boat trip", "喝茶") == [*texts[:2], texts[3]]
    assert exported()[0]["embedder"] == "local all-MiniLM-L6-v2"


@pytest.mark.local_model
def test_beside_the_local_embedder_a_reranker_decides_between_close_matches(store):
    answer = "At the last count, 3,520,031 people were registered as living in Berlin."
    near = "Many people like to live in Berlin."
    memory("add", "c", unrelated_rows(near, answer, "We sailed to the island"))
    question = "How many people live in Berlin?"
    assert (
        memory("search", "c", question, env={"MENTALS_VDB_RERANK": "false"}).json[0]["text"] == near
    )
    assert found(question)[0] == answer


def test_a_search_does_without_a_reranker_that_cannot_be_fetched():
    memory("add", "c", unrelated_rows("red wine", "red roses"))
    result = memory("search", "c", "red roses", env={"MENTALS_VDB_RERANK": "true"})
    assert result.json[0]["text"] == "red roses"
    assert "not reranked" in result.err


@pytest.mark.local_model
def test_the_assistant_recalls_in_a_second_process():
    agent = [ROOT / "agents/assistant.gen", "--model", "local"]
    for words in ("My bicycle lock opens with 7305.", "What opens my bicycle lock?"):
        result = mentals(*agent, words, seconds=400, env={"MENTALS_TEMPERATURE": "0"})
        assert result.status == 0, result
    assert "7305" in result.out, result
