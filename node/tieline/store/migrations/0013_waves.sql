-- Broadcast asks that triage is sending out in waves.
CREATE TABLE waves (entry TEXT PRIMARY KEY, wave INTEGER NOT NULL, until REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE wave_seats (
  entry TEXT, device TEXT, seat TEXT, wave INTEGER NOT NULL, PRIMARY KEY (entry, device, seat)
) WITHOUT ROWID;

ALTER TABLE inbox ADD COLUMN wave INTEGER NOT NULL DEFAULT 0;
ALTER TABLE receipts ADD COLUMN wave INTEGER NOT NULL DEFAULT 0;
ALTER TABLE inbox DROP COLUMN not_before;
