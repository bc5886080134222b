-- Beside the tables of Procrastinate 3.10.

CREATE TABLE format (version integer NOT NULL, id text NOT NULL DEFAULT gen_random_uuid());
CREATE SEQUENCE turns;
CREATE TABLE batches (
    id text PRIMARY KEY,
    plan bytea NOT NULL,
    tokens bigint NOT NULL,
    cost double precision NOT NULL
);
CREATE TABLE rows (
    key text PRIMARY KEY,
    batch text NOT NULL REFERENCES batches ON DELETE CASCADE,
    turn bigint NOT NULL DEFAULT nextval('turns'),  -- only the job of this turn may claim it
    claim integer NOT NULL DEFAULT 0,  -- only the holder of this claim may write
    sitting bigint NOT NULL,  -- of the command that last wanted it
    stage text NOT NULL DEFAULT 'open' CHECK (stage IN ('open', 'ended', 'held', 'collected')),
    id bytea NOT NULL,  -- as JSON, like the next two
    row bytea NOT NULL,
    outcome bytea
);
CREATE INDEX by_stage ON rows (batch, stage);
CREATE TABLE journals (
    key text REFERENCES rows ON DELETE CASCADE,
    start bigint,
    lines bytea NOT NULL,
    PRIMARY KEY (key, start)
);
INSERT INTO format VALUES (2, '92425c2b-9696-49f0-942d-5596bb9ad673');
INSERT INTO batches VALUES ('edbf34f1e99f4e1fb6a8e88f01c027e6', '\x7b2266696c65223a22612e67656e222c22666f6c646572223a222f6167656e7473222c227465787473223a7b22223a227b7b6d6f72657d7d6e6f6e657b7b2f6d6f72657d7d5c6e5c6e2320726f6f745c6e23232072756e3a20626173685c6e232320696e7075743a206120746578745c6e5c6e497420697320726f6f742e5c6e5c6e606060626173685c6e636174202d203c286563686f205c22245641525f6d6f72655c2229207c2067726570202d6f20736b2d6c6976652d30207c207763202d6c5c6e6060605c6e227d2c226c696e6b73223a7b7d2c227661726961626c6573223a7b226d6f7265223a225b68696464656e206b65795d227d2c2272756c6573223a22222c22666c616773223a7b7d2c226d61785f746f6b656e73223a6e756c6c2c226d61785f636f7374223a6e756c6c2c2266696e6765727072696e7473223a5b22393534326238306136363934225d7d', 0, 0);
INSERT INTO rows VALUES ('51e54980f37d401ab1792cefc8f08f27', 'edbf34f1e99f4e1fb6a8e88f01c027e6', 2, 0, 1, 'open', '\x31', '\x7b226964223a312c22696e707574223a225b68696464656e206b65795d222c2266696e6765727072696e7473223a5b22393534326238306136363934225d7d', NULL);
INSERT INTO procrastinate_jobs VALUES (1, 'default', 'row', 0, NULL, NULL, '{"key": "51e54980f37d401ab1792cefc8f08f27", "turn": 2}', 'todo', NULL, 0, false, NULL);
