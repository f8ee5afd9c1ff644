-- The device that told of a room, and whose quota it counts against. Empty once it is made or joined here.
ALTER TABLE rooms ADD COLUMN source TEXT NOT NULL DEFAULT '';
CREATE INDEX rooms_source ON rooms (source, archived, rank);
