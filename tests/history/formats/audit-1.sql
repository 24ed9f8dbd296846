BEGIN TRANSACTION;
CREATE TABLE actions (
    id INTEGER PRIMARY KEY, link TEXT NOT NULL, time INTEGER NOT NULL, login TEXT NOT NULL,
    user TEXT, cluster TEXT NOT NULL, job_id TEXT NOT NULL, attempt TEXT NOT NULL, owner TEXT,
    action TEXT NOT NULL, argument TEXT, outcome TEXT NOT NULL, message TEXT NOT NULL
);
INSERT INTO "actions" VALUES(1,'link',1790000000,'ada@example.org','ada','lab','3','3.1','ada','hold',NULL,'done','Held.');
CREATE TABLE used_links (link TEXT PRIMARY KEY);
INSERT INTO "used_links" VALUES('link');
CREATE INDEX actions_by_link ON actions (link);
COMMIT;
