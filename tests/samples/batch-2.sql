BEGIN TRANSACTION;
CREATE TABLE batch (record TEXT NOT NULL);
INSERT INTO "batch" VALUES('{"id":"092fc32793aa4157a16959564262abba","agent":"9ebaca20a4c06ae31d1bc09443d6e1e9ff0c222e3a77e922bfba3ce7ec49e4b6","place":"here","spent":{"steps":2,"input_tokens":200,"cached_tokens":0,"output_tokens":20,"cost":null,"seconds":0.0354445760000317},"was":{"size":469,"checksum":3004857184},"will_be":{"size":469,"checksum":3004857184}}');
CREATE TABLE rows (
    id TEXT PRIMARY KEY,  -- as a JSON string
    is_number INTEGER NOT NULL,
    line INTEGER,  -- NULL once it has left the inputs
    digest TEXT NOT NULL,
    key TEXT NOT NULL,
    outages INTEGER NOT NULL DEFAULT 0,
    status TEXT,
    outcome TEXT,
    row TEXT NOT NULL
);
INSERT INTO "rows" VALUES('"r0"',0,2,'89fb260e43f7bf58889bf5025df8c73a','1e0155d0689e4977893a9a8093707ee0',0,'ok','{"status":"ok","usage":{"steps":1,"input_tokens":100,"cached_tokens":0,"output_tokens":10,"cost":null,"seconds":0.025012499000013122},"output":"word0","models":["scripted"]}','{"id":"r0","input":"word0"}');
INSERT INTO "rows" VALUES('"r1"',0,3,'c77e678704dfa529625e502aa366ddf4','31cdc0c086d14c22bee9e427d6c32539',0,'ok','{"status":"ok","usage":{"steps":1,"input_tokens":100,"cached_tokens":0,"output_tokens":10,"cost":null,"seconds":0.01043207700001858},"output":"word1","models":["scripted"]}','{"id":"r1","input":"word1"}');
INSERT INTO "rows" VALUES('"r2"',0,4,'39a825a9fca7925eb5d4515ae8eedb1d','e4b5187ce39a494b86f08d6feac5fac4',0,NULL,NULL,'{"id":"r2","input":"word2"}');
CREATE INDEX pending ON rows (outages, line) WHERE status IS NULL;
COMMIT;
PRAGMA user_version = 2;
