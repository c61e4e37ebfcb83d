-- An addition to format 1 that older programs can ignore. A store without it gains it from its next run.

CREATE TABLE contents (
    input INTEGER NOT NULL REFERENCES inputs ON DELETE CASCADE,
    path TEXT NOT NULL,  -- absolute
    digest TEXT NOT NULL,  -- the file's size, and a checksum of samples of it: labels know a moved file by it
    PRIMARY KEY (input, path)
) WITHOUT ROWID;
CREATE INDEX contents_by_digest ON contents (digest);
