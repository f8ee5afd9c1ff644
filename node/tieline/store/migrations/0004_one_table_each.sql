DROP TRIGGER seat_presence;
DROP TRIGGER unread_added;
DROP TRIGGER unread_changed;
DROP TRIGGER unread_removed;
ALTER TABLE seats RENAME TO all_seats;

-- This machine's seats.
CREATE TABLE seats (
  name TEXT PRIMARY KEY,
  project TEXT NOT NULL,
  named INTEGER NOT NULL,
  harness TEXT NOT NULL,
  headless INTEGER NOT NULL,
  liveness TEXT NOT NULL,
  activity TEXT NOT NULL,
  busy_reason TEXT NOT NULL,
  quiet_until REAL NOT NULL,
  focus TEXT NOT NULL,
  doing TEXT NOT NULL,
  files TEXT NOT NULL,
  seen_at REAL NOT NULL,
  picked INTEGER NOT NULL,
  activity_at REAL NOT NULL,
  focus_at REAL NOT NULL,
  unread INTEGER NOT NULL,
  away_from INTEGER,
  token TEXT,
  holder TEXT NOT NULL,
  pid INTEGER NOT NULL,
  pid_start REAL NOT NULL,
  pid_is_session INTEGER NOT NULL,
  folder TEXT NOT NULL,
  instructed INTEGER NOT NULL,
  knows_remote INTEGER NOT NULL,
  chain TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO seats
SELECT name, project, named, harness, headless, liveness, activity, busy_reason, quiet_until, focus, doing, files,
  seen_at, picked, activity_at, focus_at, unread, away_from, token, holder, pid, pid_start, pid_is_session, folder,
  instructed, knows_remote, chain
FROM all_seats WHERE device = '';

-- Other machines' seats, as their cards tell.
CREATE TABLE remote_seats (
  name TEXT NOT NULL,
  project TEXT NOT NULL,
  named INTEGER NOT NULL,
  harness TEXT NOT NULL,
  headless INTEGER NOT NULL,
  liveness TEXT NOT NULL,
  activity TEXT NOT NULL,
  busy_reason TEXT NOT NULL,
  quiet_until REAL NOT NULL,
  focus TEXT NOT NULL,
  doing TEXT NOT NULL,
  files TEXT NOT NULL,
  seen_at REAL NOT NULL,
  picked INTEGER NOT NULL,
  device TEXT NOT NULL,
  away INTEGER NOT NULL,
  wakeable INTEGER NOT NULL,
  PRIMARY KEY (device, name)
) WITHOUT ROWID;
INSERT INTO remote_seats
SELECT name, project, named, harness, headless, liveness, activity, busy_reason, quiet_until, focus, doing, files,
  seen_at, picked, device, away_from IS NOT NULL, wakeable
FROM all_seats WHERE device != '';
DROP TABLE all_seats;

CREATE UNIQUE INDEX seats_token ON seats (token) WHERE token IS NOT NULL;
CREATE INDEX seats_project ON seats (project, away_from);
CREATE INDEX seats_away ON seats (named, seen_at) WHERE away_from IS NOT NULL;
CREATE INDEX seats_present ON seats (name) WHERE away_from IS NULL;
CREATE INDEX remote_seats_project ON remote_seats (project, away);
CREATE INDEX remote_seats_name ON remote_seats (name);
CREATE INDEX remote_seats_away ON remote_seats (named) WHERE away;
CREATE INDEX remote_seats_present ON remote_seats (device) WHERE NOT away;
CREATE TRIGGER seat_presence AFTER UPDATE OF away_from ON seats BEGIN
  UPDATE members SET present = new.away_from IS NULL WHERE device = '' AND seat = new.name;
END;
CREATE TRIGGER remote_seat_presence AFTER UPDATE OF away ON remote_seats WHEN new.away != old.away BEGIN
  UPDATE members SET present = NOT new.away WHERE device = new.device AND seat = new.name;
END;

-- The inboxes of this machine's seats. `wake` and `reason` are the enums of rules/waking.py.
CREATE TABLE inbox (
  entry TEXT NOT NULL,
  seat TEXT NOT NULL,
  meant INTEGER NOT NULL,
  wake TEXT NOT NULL,
  reason TEXT,
  note TEXT NOT NULL DEFAULT '',
  delivered_at REAL,
  woken_at REAL,
  read_at REAL,
  working_at REAL,
  answered_at REAL,
  arrival INTEGER NOT NULL,
  pressing INTEGER NOT NULL DEFAULT 0,
  interrupt INTEGER NOT NULL DEFAULT 0,
  not_before REAL NOT NULL DEFAULT 0,
  unread INTEGER NOT NULL,
  parts_read INTEGER NOT NULL DEFAULT 0,
  owed INTEGER NOT NULL DEFAULT 0,
  inherited INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (entry, seat)
) WITHOUT ROWID;
INSERT INTO inbox
SELECT entry, seat, meant,
  CASE
    WHEN wake = 'due' AND woken_at IS NOT NULL THEN 'due_again'
    WHEN wake = 'repeated' THEN 'done'
    WHEN wake IN ('due', 'rung', 'read_first') THEN wake
    ELSE 'spared'
  END,
  iif(wake IN ('', 'due', 'rung', 'repeated', 'read_first'), NULL, wake),
  note, delivered_at, woken_at, read_at, working_at, answered_at,
  arrival, pressing, interrupt, not_before, unread, parts_read, owed, inherited
FROM deliveries WHERE device = '' AND seat NOT LIKE '%#';
CREATE INDEX inbox_unread ON inbox (seat, pressing DESC, arrival) WHERE unread;
CREATE INDEX inbox_due ON inbox (seat, arrival) WHERE wake IN ('due', 'due_again') AND unread;
CREATE INDEX inbox_rung ON inbox (seat, woken_at) WHERE wake = 'rung' AND unread;
CREATE INDEX inbox_read ON inbox (seat, read_at, arrival) WHERE NOT unread;
CREATE INDEX inbox_owed ON inbox (seat, arrival) WHERE owed;
CREATE INDEX inbox_stopped ON inbox (delivered_at) WHERE reason IN ('loop', 'cap');
CREATE TRIGGER unread_added AFTER INSERT ON inbox WHEN new.unread BEGIN
  UPDATE seats SET unread = unread + 1 WHERE name = new.seat;
END;
CREATE TRIGGER unread_changed AFTER UPDATE OF unread ON inbox WHEN new.unread != old.unread BEGIN
  UPDATE seats SET unread = unread + new.unread - old.unread WHERE name = new.seat;
END;
CREATE TRIGGER unread_removed AFTER DELETE ON inbox WHEN old.unread BEGIN
  UPDATE seats SET unread = unread - 1 WHERE name = old.seat;
END;

-- Entries that wait for a project's next seat.
CREATE TABLE project_mail (
  entry TEXT, project TEXT, arrival INTEGER NOT NULL, delivered_at REAL NOT NULL, PRIMARY KEY (entry, project)
) WITHOUT ROWID;
INSERT INTO project_mail
SELECT entry, seat, arrival, delivered_at FROM deliveries WHERE device = '' AND seat LIKE '%#';
CREATE INDEX project_mail_waiting ON project_mail (project, arrival);

-- What other machines have told of entries at their seats.
CREATE TABLE receipts (
  entry TEXT NOT NULL,
  seat TEXT NOT NULL,
  meant INTEGER NOT NULL,
  wake TEXT,
  reason TEXT,
  note TEXT NOT NULL,
  delivered_at REAL,
  woken_at REAL,
  read_at REAL,
  working_at REAL,
  answered_at REAL,
  device TEXT NOT NULL,
  failed_at REAL,
  PRIMARY KEY (entry, device, seat)
) WITHOUT ROWID;
INSERT INTO receipts
SELECT entry, seat, meant,
  CASE WHEN wake IN ('due', 'rung') THEN wake WHEN wake != '' THEN 'spared' END,
  iif(wake IN ('', 'due', 'rung'), NULL, wake),
  note, delivered_at, woken_at, read_at, working_at, answered_at, device, failed_at
FROM deliveries WHERE device != '';
CREATE INDEX receipts_failed ON receipts (failed_at) WHERE failed_at IS NOT NULL;
CREATE INDEX receipts_stopped ON receipts (delivered_at) WHERE reason IN ('loop', 'cap');
CREATE INDEX receipts_person ON receipts (delivered_at) WHERE reason = 'person';
DROP TABLE deliveries;

-- `requests` holds the result of every request that changed something. Only a send has an entry.
ALTER TABLE requests ADD COLUMN at REAL NOT NULL DEFAULT 0;
INSERT OR IGNORE INTO requests SELECT seat, 'Inbox ' || key, x'', '', result, unixepoch() FROM last_inbox;
CREATE INDEX requests_age ON requests (at) WHERE entry = '';
DROP TABLE last_inbox;
