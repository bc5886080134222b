BEGIN TRANSACTION;
CREATE TABLE dialogues (  -- each point that a task's chat has passed through
    digest TEXT NOT NULL,
    task TEXT NOT NULL,
    PRIMARY KEY (digest, task)
);
INSERT INTO "dialogues" VALUES('98c8b763f807cfd2183941ac4b8cbae934321fbf8279740b18b64dad26150700','5fe7d981-e3b4-4b36-9811-857a5afe8c35');
INSERT INTO "dialogues" VALUES('a95b88e5702a570a798e322768c7ffb81a6413f3b96cb8552da406372a3a8bd5','5fe7d981-e3b4-4b36-9811-857a5afe8c35');
CREATE TABLE tasks (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    is_open INTEGER NOT NULL DEFAULT 0,
    mark TEXT,
    owed TEXT,
    record TEXT NOT NULL,
    thread TEXT
);
INSERT INTO "tasks" VALUES(1,'b2f0f6ff-67d8-4e02-99dc-28434c98050d','/agents/a.gen',0,NULL,NULL,'{"id":"b2f0f6ff-67d8-4e02-99dc-28434c98050d","agent":"/agents/a.gen","created":"2026-12-29T02:06:56+00:00","input":"[hidden key]","variables":{"more":"[hidden key]"},"additional":{"variables":{"more":"[hidden key]"}},"fingerprints":["9542b80a6694"],"variable_fingerprints":["9542b80a6694"]}',NULL);
INSERT INTO "tasks" VALUES(2,'5fe7d981-e3b4-4b36-9811-857a5afe8c35','/agents/a.gen',0,'df77b2e1b906390f9b8598e6274a65c046ffb5c2484670807ca3008eb9bb086a',NULL,'{"id":"5fe7d981-e3b4-4b36-9811-857a5afe8c35","agent":"/agents/a.gen","created":"2026-12-29T02:06:57+00:00","input":"Hi","steps":[{"id":"1a4a61a2-45e1-48f8-b7f7-db75364a094b","kind":"start","started":"2026-12-29T02:06:57+00:00","run":"00feae70","input":"Hi","chat":"78c2178406b472ed7a44a532f1c894af35c1a693553a2e3e58f645190901f031","ending":{"status":"ok","usage":{"steps":0,"input_tokens":0,"cached_tokens":0,"output_tokens":0,"cost":null,"seconds":0.0},"output":"0"},"dialogue":"98c8b763f807cfd2183941ac4b8cbae934321fbf8279740b18b64dad26150700"}]}','{"version": 2, "name": "", "id": "f6852d9b58e423f43a2a161287dea3ba", "agent": "/agents/a.gen", "runs": 1, "updated": "2026-12-29T02:06:57+00:00", "contexts": {}, "notes": []}');
CREATE INDEX by_agent ON tasks (agent, is_open);
CREATE INDEX by_mark ON tasks (mark);
CREATE INDEX by_owed ON tasks (owed);
CREATE INDEX by_task ON dialogues (task);
COMMIT;
PRAGMA user_version = 2;
