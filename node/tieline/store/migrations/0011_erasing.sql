-- The entry that a chunk was sent for. Format 1 did not say.
ALTER TABLE chunks ADD COLUMN entry TEXT NOT NULL DEFAULT '';
CREATE INDEX chunks_entry ON chunks (entry);

-- This node's withdrawn entries as they were written. The journal, which peers are sent, has their tombstones.
CREATE TABLE withdrawn (seq INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TRIGGER withdrawn_pruned AFTER DELETE ON entries BEGIN
  DELETE FROM withdrawn WHERE seq = old.seq;
END;

-- Entries whose words and files are destroyed on a device: this one, or one that has confirmed it.
CREATE TABLE erased (entry TEXT, device TEXT, author TEXT NOT NULL, PRIMARY KEY (entry, device)) WITHOUT ROWID;

-- Format 1 kept prompts unmasked, and believed any rank.
UPDATE seats SET doing = '';
UPDATE remote_seats SET doing = '';
CREATE TEMP TABLE ahead AS
SELECT id, CAST(received_at * 1e6 AS INTEGER) AS rank FROM entries WHERE author != '' AND rank > (received_at + 60) * 1e6;
UPDATE entries SET rank = ahead.rank FROM ahead WHERE entries.id = ahead.id;
UPDATE parties SET rank = ahead.rank FROM ahead WHERE entry = ahead.id;
DROP TABLE ahead;
