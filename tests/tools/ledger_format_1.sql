-- Written by argguard 0.1.0. Never regenerate it: users' ledgers look like this.
BEGIN TRANSACTION;
CREATE TABLE argguard_calls (key TEXT PRIMARY KEY, open_fingerprint TEXT UNIQUE, record TEXT NOT NULL);
INSERT INTO "argguard_calls" VALUES('6d3fdd0b2b7454fadbb6f43f6ff52e0078981896569be05898f6ccbd4c0d8b04',NULL,'{"key": "6d3fdd0b2b7454fadbb6f43f6ff52e0078981896569be05898f6ccbd4c0d8b04", "fingerprint": "f757ca86f5df4a676c3826ad64876d295ced4a0009b7b3ca099f24f58fd9a65f", "attempt": "092f2debdadca7ff", "started": "2026-12-25T17:57:51.822795+00:00", "scope": "s", "id": "a", "tool": "pay", "arguments": {"invoice": 1}, "result": "receipt", "note": null}');
INSERT INTO "argguard_calls" VALUES('ab657efec6847d71b187ca740f7b28e3cae2cc24c5b3400c1140947c7ea56ba9','025b6dd903daab77431cdc5b10a430dc64d8ff486ef4615af61d9b33f7940afc','{"key": "ab657efec6847d71b187ca740f7b28e3cae2cc24c5b3400c1140947c7ea56ba9", "fingerprint": "025b6dd903daab77431cdc5b10a430dc64d8ff486ef4615af61d9b33f7940afc", "attempt": "d442406fb6bc32fa", "started": "2026-12-25T17:57:51.938146+00:00", "scope": "s", "id": "b", "tool": "pay", "arguments": {"invoice": 2}}');
INSERT INTO "argguard_calls" VALUES('50427f8289c9f258214c02237538d951eca20ea133c83156b54f427c82be149a',NULL,'{"key": "50427f8289c9f258214c02237538d951eca20ea133c83156b54f427c82be149a", "fingerprint": "5e1627f9e5a389e91def126ba8d1796c400d4fd5ad152664cc75152d75a81e66", "attempt": "5684de370f097d3b", "started": "2026-12-25T17:57:51.948455+00:00", "scope": "s", "id": "c", "tool": "pay", "arguments": {"invoice": 3}, "result": "receipt", "note": null}');
CREATE TABLE argguard_format (version INTEGER NOT NULL);
INSERT INTO "argguard_format" VALUES(1);
COMMIT;
