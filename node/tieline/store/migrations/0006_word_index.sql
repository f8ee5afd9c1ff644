-- The word index is made again from the entries, of the terms that rules/words.py gives.
-- It keeps each entry's terms, as FTS5 needs them to take a deleted entry's words out of the file.
DROP TABLE search;
CREATE VIRTUAL TABLE search USING fts5 (terms, columnsize = 0, tokenize = "ascii tokenchars '+#=<>|&~^$%@_'");
INSERT INTO search (search, rank) VALUES ('secure-delete', 1);
DELETE FROM meta WHERE key = 'indexed';
