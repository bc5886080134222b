BEGIN TRANSACTION;
CREATE TABLE batch (record TEXT NOT NULL);
INSERT INTO "batch" VALUES('{"id":"00be1ee7c08647318c5dc9ac54234ffc","agent":"b2e32ef6ff34aa1ebc0e2b1175feec85da2d6a7099bab84f94b211782f727600","place":"here","spent":{"steps":1,"input_tokens":100,"cached_tokens":0,"output_tokens":10,"cost":null,"seconds":0.05793159899997136},"was":{"size":191,"checksum":1096129728},"will_be":{"size":191,"checksum":1096129728}}');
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
INSERT INTO "rows" VALUES('"1"',1,2,'4b151e99f3ebe6f416296fa8943bbfb7','65033a885c4745678204ce651d477535',0,'ok','{"status":"ok","usage":{"steps":1,"input_tokens":100,"cached_tokens":0,"output_tokens":10,"cost":null,"seconds":0.05793159899997136},"output":"first"}','{"id":1,"input":"{\"text\": \"It broke.\", \"label\": \"refund\", \"address\": \"12 Elm Street\"}","variables":{"text":"It broke."}}');
INSERT INTO "rows" VALUES('"2"',1,3,'4e311bbebed4eb1d87c066c7b062d3bc','0df34f4b058940348207840c945686b1',0,NULL,NULL,'{"id":2,"input":"{\"text\": \"It is late.\", \"label\": \"delay\", \"address\": \"3 Oak Road\"}","variables":{"text":"It is late."}}');
CREATE INDEX pending ON rows (outages, line) WHERE status IS NULL;
COMMIT;
PRAGMA user_version = 1;
