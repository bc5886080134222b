BEGIN TRANSACTION;
CREATE TABLE batch (record TEXT NOT NULL);
INSERT INTO "batch" VALUES('{"id":"3318d4d0607946d5b0d80f6875be122a","agent":"94df5364de39fb92ef73c5c3bf984d862b7d5f7c282a5accec89aaf27cd08dd2","place":"here","spent":{"steps":0,"input_tokens":0,"cached_tokens":0,"output_tokens":0,"cost":null,"seconds":0.0},"was":{"size":197,"checksum":2700413584},"will_be":{"size":197,"checksum":2700413584}}');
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
INSERT INTO "rows" VALUES('"a"',0,1,'1405626a5de9242fbf0c5d388b67152f','6f68c4a65eb3438cbda6d7b9d69a1436',0,'ok','{"status":"ok","usage":{"steps":0,"input_tokens":0,"cached_tokens":0,"output_tokens":0,"cost":null,"seconds":0.0},"output":"ok âœ“"}','{"id":"a","input":"ok âœ“"}');
INSERT INTO "rows" VALUES('"b"',0,2,'564c7050671cefef4614ef1d3e97529b','8da72fa104874e20977f5ce8347ab002',0,'ok','{"status":"ok","usage":{"steps":0,"input_tokens":0,"cached_tokens":0,"output_tokens":0,"cost":null,"seconds":0.0},"output":"two"}','{"id":"b","input":"two"}');
INSERT INTO "rows" VALUES('"c"',0,3,'13aff86c13467bb450579cb4be004854','5cbd10d122164d74915ad76669296cf0',0,'ok','{"status":"ok","usage":{"steps":0,"input_tokens":0,"cached_tokens":0,"output_tokens":0,"cost":null,"seconds":0.0},"output":"[hidden key]"}','{"id":"c","input":"[hidden key]"}');
CREATE INDEX pending ON rows (outages, line) WHERE status IS NULL;
COMMIT;
PRAGMA user_version = 1;
