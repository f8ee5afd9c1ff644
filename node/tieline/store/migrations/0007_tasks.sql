-- Each clone on this machine, by its main checkout, with the name of its project.
CREATE TABLE projects (home TEXT NOT NULL UNIQUE, name TEXT NOT NULL, root TEXT NOT NULL, origin TEXT NOT NULL);
CREATE INDEX projects_name ON projects (name);
-- Some of the commits that a project's seats have. Its name may come from TIELINE_PROJECT, and not from a clone.
CREATE TABLE samples (name TEXT PRIMARY KEY, has TEXT NOT NULL, changed_at REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE remote_projects (
  device TEXT, name TEXT, root TEXT NOT NULL, origin TEXT NOT NULL, has TEXT NOT NULL, PRIMARY KEY (device, name)
) WITHOUT ROWID;
-- Seats from before this table have named their projects already. The node asks git about their folders once.
INSERT INTO meta SELECT 'unsurveyed_seats', 1 FROM seats WHERE folder != '' LIMIT 1;

ALTER TABLE seats ADD COLUMN branch TEXT NOT NULL DEFAULT '';
ALTER TABLE remote_seats ADD COLUMN branch TEXT NOT NULL DEFAULT '';

-- The repository that an entry's commits came from.
CREATE TABLE sources (entry TEXT PRIMARY KEY, repository TEXT NOT NULL) WITHOUT ROWID;
-- Other machines' requests for the history behind such commits. `lack` is NULL once it is answered.
CREATE TABLE rests_owed (entry TEXT, device TEXT, id TEXT, lack BLOB, PRIMARY KEY (entry, device, id)) WITHOUT ROWID;
CREATE INDEX rests_due ON rests_owed (entry) WHERE lack IS NOT NULL;
-- This machine's own, each for one repository here.
CREATE TABLE rests_awaited (
  entry TEXT, repository TEXT, id TEXT NOT NULL, at REAL NOT NULL, rest BLOB, PRIMARY KEY (entry, repository)
) WITHOUT ROWID;

-- Set on an ANSWER that counts for its ask, to '' if it states none. A comment has NULL.
ALTER TABLE entries ADD COLUMN outcome TEXT;
UPDATE entries SET outcome = '' WHERE type = 'ANSWER' AND re IN (SELECT id FROM entries WHERE state = 'answered');
-- Set on this machine's own REQUESTs, when their last answer comes.
ALTER TABLE entries ADD COLUMN finished_at REAL;
UPDATE entries SET finished_at = (SELECT max(received_at) FROM entries AS answer WHERE answer.re = entries.id)
WHERE author = '' AND type = 'REQUEST' AND state = 'answered' AND kind = 'message';
CREATE INDEX entries_finished ON entries (seat, finished_at) WHERE finished_at IS NOT NULL;

-- The open REQUESTs that seats have, on any machine. `until` ends one that was never taken up.
CREATE TABLE tasks (entry TEXT, device TEXT, seat TEXT, until REAL, PRIMARY KEY (entry, device, seat)) WITHOUT ROWID;
CREATE INDEX tasks_seat ON tasks (device, seat, until);
ALTER TABLE remote_seats ADD COLUMN task TEXT NOT NULL DEFAULT '';
-- Seats whose turn died while they had an ask.
CREATE TABLE halts (
  entry TEXT, device TEXT, seat TEXT, cause TEXT NOT NULL, at REAL NOT NULL, PRIMARY KEY (entry, device, seat)
) WITHOUT ROWID;
CREATE INDEX halts_seat ON halts (device, seat, at);
-- Asks whose answers wake their seat together.
CREATE TABLE gathers (seat TEXT, ask TEXT, PRIMARY KEY (seat, ask)) WITHOUT ROWID;
-- A parked entry with a pool waits for a free agent among those names, and not for its budget.
ALTER TABLE parked ADD COLUMN pool TEXT NOT NULL DEFAULT '';

ALTER TABLE seats ADD COLUMN default_room TEXT NOT NULL DEFAULT '';

ALTER TABLE remote_seats ADD COLUMN edits TEXT NOT NULL DEFAULT '';
-- An edit's path is now from the root of its checkout, so that it can be compared across checkouts.
DELETE FROM edits;
ALTER TABLE edits RENAME COLUMN warned TO folder;
CREATE INDEX edits_seat ON edits (seat, at);
-- Whom a seat was told of, for each file that both work on.
CREATE TABLE collisions (seat TEXT, path TEXT, other TEXT, at REAL NOT NULL, PRIMARY KEY (seat, path, other)) WITHOUT ROWID;
