SELECT pg_catalog.set_config('search_path', '', false);
CREATE SCHEMA mentals;
CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;
CREATE TABLE mentals.collections (
    id bigint NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    embedder text NOT NULL,
    dimensions integer DEFAULT 0 NOT NULL,
    last_number bigint DEFAULT 0 NOT NULL,
    items bigint DEFAULT 0 NOT NULL,
    length bigint DEFAULT 0 NOT NULL,
    revision bigint DEFAULT 0 NOT NULL,
    touched double precision NOT NULL
);
CREATE SEQUENCE mentals.collections_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE mentals.collections_id_seq OWNED BY mentals.collections.id;
CREATE TABLE mentals.files (
    collection bigint NOT NULL,
    file bigint NOT NULL,
    record text NOT NULL
);
CREATE TABLE mentals.format (
    version integer NOT NULL
);
CREATE TABLE mentals.items (
    collection bigint NOT NULL,
    item text NOT NULL,
    file bigint NOT NULL,
    "position" bigint NOT NULL,
    number bigint NOT NULL,
    added double precision NOT NULL,
    rating bigint NOT NULL,
    recalls bigint NOT NULL,
    archived_in bigint NOT NULL,
    sleep bigint NOT NULL,
    vector bytea NOT NULL,
    terms text NOT NULL
);
CREATE TABLE mentals.postings (
    collection bigint NOT NULL,
    term text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    count integer NOT NULL,
    length integer NOT NULL
);
CREATE TABLE mentals.terms (
    collection bigint NOT NULL,
    term text NOT NULL COLLATE pg_catalog."C",
    items bigint NOT NULL
);
CREATE TABLE mentals.vectors_1 (
    number bigint NOT NULL,
    vector public.halfvec(16)
);
ALTER TABLE ONLY mentals.collections ALTER COLUMN id SET DEFAULT nextval('mentals.collections_id_seq'::regclass);
INSERT INTO mentals.collections VALUES
	(1, 'collection', '"c"', 'toy', 16, 5, 5, 39, 1, 1798739047.7730758);
INSERT INTO mentals.files VALUES
	(1, 3619877790041459225, '{"path":"/home/ann/diary.jsonl","found_as":"/home/ann/diary.jsonl","digest":"727797568e19cfe8c1b093b8a6aa53c2c4a6ebdcc8c1df897cffc07513817366"}');
INSERT INTO mentals.format VALUES
	(2);
INSERT INTO mentals.items VALUES
	(1, '{"text":"the roses need water","source":"diary","author":"Ann","time":"2020-05-01","day":"2020-05-01"}', 3619877790041459225, 0, 1, 1798233363.2626534, 0, 0, 5, 0, '\x0000000000000000000000008f84c13e8f84c13e000000008f84c13e0000000000000000000000008f84413f0000000000000000000000000000000000000000', '{"ann":1,"rose":1,"need":1,"water":1,"#2020--":1,"#2020-05-":1,"#2020-05-01":1,"#-05-":1,"#-05-01":1}'),
	(1, '{"text":"the roses need pruning","source":"diary","author":"Ann","time":"2020-05-01","day":"2020-05-01"}', 3619877790041459225, 1, 2, 1798233363.2626534, 0, 0, 5, 0, '\x0000000000000000000000002ef9e43e2ef9e43e000000002ef9e43e0000000000000000000000002ef9e43e00000000000000002ef9e43e0000000000000000', '{"ann":1,"rose":1,"need":1,"prune":1,"#2020--":1,"#2020-05-":1,"#2020-05-01":1,"#-05-":1,"#-05-01":1}'),
	(1, '{"text":"Bring the kayak","id":"k1","place":"slide 3"}', 3619877790041459225, 4, 3, 1798233363.2626534, 1, 1, 0, 0, '\x0000000000000000000000000000000000000000000000003acd133f0000000000000000000000003acd133f0000000000000000000000003acd133f00000000', '{"bring":1,"kayak":1}'),
	(1, '{"text":"Ann lives in Oslo","time":"2026-12-25","day":"2026-12-25","fact":["Ann","lives in","Oslo"]}', 0, 1825447663672115491, 4, 1798233364.934286, 0, 0, 0, 0, '\x00000000000000003acd133f3acd133f000000000000000000000000000000000000000000000000000000000000000000000000000000003acd133f00000000', '{"ann":1,"live":1,"oslo":1,"#2026--":1,"#2026-12-":1,"#2026-12-25":1,"#-12-":1,"#-12-25":1,"@ann":1,"^oslo":1}'),
	(1, '{"text":"Roses need water and pruning.","source":"diary","time":"2020-05-01","day":"2020-05-01","summary_of":[1,2]}', 0, 0, 5, 1798233366.207328, 0, 0, 0, 1, '\x00000000000000000000000000000000abaaaa3e0000000000000000000000000000000000000000abaa2a3f0000000000000000abaa2a3f0000000000000000', '{"rose":1,"need":1,"water":1,"prune":1,"#2020--":1,"#2020-05-":1,"#2020-05-01":1,"#-05-":1,"#-05-01":1}');
INSERT INTO mentals.postings VALUES
	(1, '#-05-', 1, 1, 9),
	(1, '#-05-', 2, 1, 9),
	(1, '#-05-', 5, 1, 9),
	(1, '#-05-01', 1, 1, 9),
	(1, '#-05-01', 2, 1, 9),
	(1, '#-05-01', 5, 1, 9),
	(1, '#-12-', 4, 1, 10),
	(1, '#-12-25', 4, 1, 10),
	(1, '#2020--', 1, 1, 9),
	(1, '#2020--', 2, 1, 9),
	(1, '#2020--', 5, 1, 9),
	(1, '#2020-05-', 1, 1, 9),
	(1, '#2020-05-', 2, 1, 9),
	(1, '#2020-05-', 5, 1, 9),
	(1, '#2020-05-01', 1, 1, 9),
	(1, '#2020-05-01', 2, 1, 9),
	(1, '#2020-05-01', 5, 1, 9),
	(1, '#2026--', 4, 1, 10),
	(1, '#2026-12-', 4, 1, 10),
	(1, '#2026-12-25', 4, 1, 10),
	(1, '@ann', 4, 1, 10),
	(1, '^oslo', 4, 1, 10),
	(1, 'ann', 1, 1, 9),
	(1, 'ann', 2, 1, 9),
	(1, 'ann', 4, 1, 10),
	(1, 'bring', 3, 1, 2),
	(1, 'kayak', 3, 1, 2),
	(1, 'live', 4, 1, 10),
	(1, 'need', 1, 1, 9),
	(1, 'need', 2, 1, 9),
	(1, 'need', 5, 1, 9),
	(1, 'oslo', 4, 1, 10),
	(1, 'prune', 2, 1, 9),
	(1, 'prune', 5, 1, 9),
	(1, 'rose', 1, 1, 9),
	(1, 'rose', 2, 1, 9),
	(1, 'rose', 5, 1, 9),
	(1, 'water', 1, 1, 9),
	(1, 'water', 5, 1, 9);
INSERT INTO mentals.terms VALUES
	(1, '#-05-', 3),
	(1, '#-05-01', 3),
	(1, '#-12-', 1),
	(1, '#-12-25', 1),
	(1, '#2020--', 3),
	(1, '#2020-05-', 3),
	(1, '#2020-05-01', 3),
	(1, '#2026--', 1),
	(1, '#2026-12-', 1),
	(1, '#2026-12-25', 1),
	(1, '@ann', 1),
	(1, '^oslo', 1),
	(1, 'ann', 3),
	(1, 'bring', 1),
	(1, 'kayak', 1),
	(1, 'live', 1),
	(1, 'need', 3),
	(1, 'oslo', 1),
	(1, 'prune', 2),
	(1, 'rose', 3),
	(1, 'water', 2);
INSERT INTO mentals.vectors_1 VALUES
	(1, '[0,0,0,0.3779297,0.3779297,0,0.3779297,0,0,0,0.7558594,0,0,0,0,0]'),
	(2, '[0,0,0,0.44726562,0.44726562,0,0.44726562,0,0,0,0.44726562,0,0,0.44726562,0,0]'),
	(3, '[0,0,0,0,0,0,0.57714844,0,0,0,0.57714844,0,0,0,0.57714844,0]'),
	(4, '[0,0,0.57714844,0.57714844,0,0,0,0,0,0,0,0,0,0,0.57714844,0]'),
	(5, '[0,0,0,0,0.33325195,0,0,0,0,0,0.6665039,0,0,0.6665039,0,0]');
SELECT pg_catalog.setval('mentals.collections_id_seq', 1, true);
ALTER TABLE ONLY mentals.collections
    ADD CONSTRAINT collections_kind_name_key UNIQUE (kind, name);
ALTER TABLE ONLY mentals.collections
    ADD CONSTRAINT collections_pkey PRIMARY KEY (id);
ALTER TABLE ONLY mentals.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (collection, file);
ALTER TABLE ONLY mentals.items
    ADD CONSTRAINT items_pkey PRIMARY KEY (collection, number);
ALTER TABLE ONLY mentals.postings
    ADD CONSTRAINT postings_pkey PRIMARY KEY (collection, term, number);
ALTER TABLE ONLY mentals.terms
    ADD CONSTRAINT terms_pkey PRIMARY KEY (collection, term);
ALTER TABLE ONLY mentals.vectors_1
    ADD CONSTRAINT vectors_1_pkey PRIMARY KEY (number);
CREATE INDEX items_by_place ON mentals.items USING btree (collection, file, "position");
CREATE INDEX vectors_1_vector_idx ON mentals.vectors_1 USING hnsw (vector public.halfvec_ip_ops);
