BEGIN TRANSACTION;
CREATE TABLE collections (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, name TEXT NOT NULL, embedder TEXT NOT NULL,
    dimensions INTEGER NOT NULL DEFAULT 0, last_number BIGINT NOT NULL DEFAULT 0,
    items BIGINT NOT NULL DEFAULT 0, length BIGINT NOT NULL DEFAULT 0,
    revision BIGINT NOT NULL DEFAULT 0, touched DOUBLE PRECISION NOT NULL, UNIQUE (kind, name));
INSERT INTO "collections" VALUES(1,'collection','"c"','toy',16,5,5,39,1,1.79873904561639404295e+09);
CREATE TABLE files (
    collection BIGINT, file BIGINT, record TEXT NOT NULL, PRIMARY KEY (collection, file));
INSERT INTO "files" VALUES(1,3619877790041459225,'{"path":"/home/ann/diary.jsonl","found_as":"/home/ann/diary.jsonl","digest":"727797568e19cfe8c1b093b8a6aa53c2c4a6ebdcc8c1df897cffc07513817366"}');
CREATE TABLE format (version INTEGER NOT NULL);
INSERT INTO "format" VALUES(2);
CREATE TABLE items (
    collection BIGINT, item TEXT NOT NULL, file BIGINT NOT NULL, position BIGINT NOT NULL,
    number BIGINT, added DOUBLE PRECISION NOT NULL, rating BIGINT NOT NULL,
    recalls BIGINT NOT NULL, archived_in BIGINT NOT NULL, sleep BIGINT NOT NULL,
    vector BLOB NOT NULL, terms TEXT NOT NULL, PRIMARY KEY (collection, number));
INSERT INTO "items" VALUES(1,'{"text":"the roses need water","source":"diary","author":"Ann","time":"2020-05-01","day":"2020-05-01"}',3619877790041459225,0,1,1.79823336326265335082e+09,0,0,5,0,X'0000000000000000000000008F84C13E8F84C13E000000008F84C13E0000000000000000000000008F84413F0000000000000000000000000000000000000000','{"ann":1,"rose":1,"need":1,"water":1,"#2020--":1,"#2020-05-":1,"#2020-05-01":1,"#-05-":1,"#-05-01":1}');
INSERT INTO "items" VALUES(1,'{"text":"the roses need pruning","source":"diary","author":"Ann","time":"2020-05-01","day":"2020-05-01"}',3619877790041459225,1,2,1.79823336326265335082e+09,0,0,5,0,X'0000000000000000000000002EF9E43E2EF9E43E000000002EF9E43E0000000000000000000000002EF9E43E00000000000000002EF9E43E0000000000000000','{"ann":1,"rose":1,"need":1,"prune":1,"#2020--":1,"#2020-05-":1,"#2020-05-01":1,"#-05-":1,"#-05-01":1}');
INSERT INTO "items" VALUES(1,'{"text":"Bring the kayak","id":"k1","place":"slide 3"}',3619877790041459225,4,3,1.79823336326265335082e+09,1,1,0,0,X'0000000000000000000000000000000000000000000000003ACD133F0000000000000000000000003ACD133F0000000000000000000000003ACD133F00000000','{"bring":1,"kayak":1}');
INSERT INTO "items" VALUES(1,'{"text":"Ann lives in Oslo","time":"2026-12-25","day":"2026-12-25","fact":["Ann","lives in","Oslo"]}',0,1825447663672115491,4,1.79823336493428611758e+09,0,0,0,0,X'00000000000000003ACD133F3ACD133F000000000000000000000000000000000000000000000000000000000000000000000000000000003ACD133F00000000','{"ann":1,"live":1,"oslo":1,"#2026--":1,"#2026-12-":1,"#2026-12-25":1,"#-12-":1,"#-12-25":1,"@ann":1,"^oslo":1}');
INSERT INTO "items" VALUES(1,'{"text":"Roses need water and pruning.","source":"diary","time":"2020-05-01","day":"2020-05-01","summary_of":[1,2]}',0,0,5,1.79823336620732808109e+09,0,0,0,1,X'00000000000000000000000000000000ABAAAA3E0000000000000000000000000000000000000000ABAA2A3F0000000000000000ABAA2A3F0000000000000000','{"rose":1,"need":1,"water":1,"prune":1,"#2020--":1,"#2020-05-":1,"#2020-05-01":1,"#-05-":1,"#-05-01":1}');
CREATE TABLE postings (
    collection BIGINT, term TEXT, number BIGINT, count INTEGER NOT NULL, length INTEGER NOT NULL,
    PRIMARY KEY (collection, term, number)) WITHOUT ROWID;
INSERT INTO "postings" VALUES(1,'#-05-',1,1,9);
INSERT INTO "postings" VALUES(1,'#-05-',2,1,9);
INSERT INTO "postings" VALUES(1,'#-05-',5,1,9);
INSERT INTO "postings" VALUES(1,'#-05-01',1,1,9);
INSERT INTO "postings" VALUES(1,'#-05-01',2,1,9);
INSERT INTO "postings" VALUES(1,'#-05-01',5,1,9);
INSERT INTO "postings" VALUES(1,'#-12-',4,1,10);
INSERT INTO "postings" VALUES(1,'#-12-25',4,1,10);
INSERT INTO "postings" VALUES(1,'#2020--',1,1,9);
INSERT INTO "postings" VALUES(1,'#2020--',2,1,9);
INSERT INTO "postings" VALUES(1,'#2020--',5,1,9);
INSERT INTO "postings" VALUES(1,'#2020-05-',1,1,9);
INSERT INTO "postings" VALUES(1,'#2020-05-',2,1,9);
INSERT INTO "postings" VALUES(1,'#2020-05-',5,1,9);
INSERT INTO "postings" VALUES(1,'#2020-05-01',1,1,9);
INSERT INTO "postings" VALUES(1,'#2020-05-01',2,1,9);
INSERT INTO "postings" VALUES(1,'#2020-05-01',5,1,9);
INSERT INTO "postings" VALUES(1,'#2026--',4,1,10);
INSERT INTO "postings" VALUES(1,'#2026-12-',4,1,10);
INSERT INTO "postings" VALUES(1,'#2026-12-25',4,1,10);
INSERT INTO "postings" VALUES(1,'@ann',4,1,10);
INSERT INTO "postings" VALUES(1,'^oslo',4,1,10);
INSERT INTO "postings" VALUES(1,'ann',1,1,9);
INSERT INTO "postings" VALUES(1,'ann',2,1,9);
INSERT INTO "postings" VALUES(1,'ann',4,1,10);
INSERT INTO "postings" VALUES(1,'bring',3,1,2);
INSERT INTO "postings" VALUES(1,'kayak',3,1,2);
INSERT INTO "postings" VALUES(1,'live',4,1,10);
INSERT INTO "postings" VALUES(1,'need',1,1,9);
INSERT INTO "postings" VALUES(1,'need',2,1,9);
INSERT INTO "postings" VALUES(1,'need',5,1,9);
INSERT INTO "postings" VALUES(1,'oslo',4,1,10);
INSERT INTO "postings" VALUES(1,'prune',2,1,9);
INSERT INTO "postings" VALUES(1,'prune',5,1,9);
INSERT INTO "postings" VALUES(1,'rose',1,1,9);
INSERT INTO "postings" VALUES(1,'rose',2,1,9);
INSERT INTO "postings" VALUES(1,'rose',5,1,9);
INSERT INTO "postings" VALUES(1,'water',1,1,9);
INSERT INTO "postings" VALUES(1,'water',5,1,9);
CREATE TABLE terms (
    collection BIGINT, term TEXT, items BIGINT NOT NULL,
    PRIMARY KEY (collection, term)) WITHOUT ROWID;
INSERT INTO "terms" VALUES(1,'#-05-',3);
INSERT INTO "terms" VALUES(1,'#-05-01',3);
INSERT INTO "terms" VALUES(1,'#-12-',1);
INSERT INTO "terms" VALUES(1,'#-12-25',1);
INSERT INTO "terms" VALUES(1,'#2020--',3);
INSERT INTO "terms" VALUES(1,'#2020-05-',3);
INSERT INTO "terms" VALUES(1,'#2020-05-01',3);
INSERT INTO "terms" VALUES(1,'#2026--',1);
INSERT INTO "terms" VALUES(1,'#2026-12-',1);
INSERT INTO "terms" VALUES(1,'#2026-12-25',1);
INSERT INTO "terms" VALUES(1,'@ann',1);
INSERT INTO "terms" VALUES(1,'^oslo',1);
INSERT INTO "terms" VALUES(1,'ann',3);
INSERT INTO "terms" VALUES(1,'bring',1);
INSERT INTO "terms" VALUES(1,'kayak',1);
INSERT INTO "terms" VALUES(1,'live',1);
INSERT INTO "terms" VALUES(1,'need',3);
INSERT INTO "terms" VALUES(1,'oslo',1);
INSERT INTO "terms" VALUES(1,'prune',2);
INSERT INTO "terms" VALUES(1,'rose',3);
INSERT INTO "terms" VALUES(1,'water',2);
CREATE INDEX items_by_place ON items (collection, file, position);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('collections',1);
COMMIT;
