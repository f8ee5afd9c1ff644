-- A device of '' is this one. Times are seconds since the epoch, by this machine's clock unless noted.

CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- Everything that happens. A row with a lane is this device's own and may travel. A peer sees it if
--   `targets` is null, or names the peer, or `admins` is set and the peer is an admin;
--   and, if either side is a guest, `room` is one that the guest's token names.
CREATE TABLE journal (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  author TEXT NOT NULL,
  id TEXT NOT NULL,
  at REAL NOT NULL,
  kind TEXT NOT NULL,  -- The event's body, or a note's own kind.
  lane INTEGER,
  room TEXT,
  targets TEXT,        -- Device ids, separated by spaces.
  admins INTEGER NOT NULL DEFAULT 0,
  body BLOB NOT NULL,
  UNIQUE (id, author)
);
CREATE INDEX journal_lanes ON journal (lane, seq) WHERE lane IS NOT NULL;
CREATE INDEX journal_notes ON journal (kind, seq) WHERE author = '' AND lane IS NULL;

CREATE TABLE seats (
  device TEXT NOT NULL,
  name TEXT NOT NULL,
  project TEXT NOT NULL,
  named INTEGER NOT NULL,
  harness TEXT NOT NULL,
  headless INTEGER NOT NULL,
  liveness TEXT NOT NULL,
  activity TEXT NOT NULL,
  activity_at REAL NOT NULL,
  busy_reason TEXT NOT NULL,
  quiet_until REAL NOT NULL,
  focus TEXT NOT NULL,
  focus_at REAL NOT NULL,
  doing TEXT NOT NULL,
  files TEXT NOT NULL,
  unread INTEGER NOT NULL,
  seen_at REAL NOT NULL,
  away_from INTEGER,
  picked INTEGER NOT NULL,
  wakeable INTEGER NOT NULL,
  token TEXT,
  holder TEXT NOT NULL,
  pid INTEGER NOT NULL,
  pid_start REAL NOT NULL,
  pid_is_session INTEGER NOT NULL,
  folder TEXT NOT NULL,
  instructed INTEGER NOT NULL,
  knows_remote INTEGER NOT NULL,
  chain TEXT NOT NULL,
  PRIMARY KEY (device, name)
) WITHOUT ROWID;
CREATE UNIQUE INDEX seats_token ON seats (token) WHERE token IS NOT NULL;
CREATE INDEX seats_project ON seats (project, away_from);
CREATE INDEX seats_name ON seats (name);
CREATE INDEX seats_away ON seats (named, device, seen_at) WHERE away_from IS NOT NULL;
CREATE INDEX seats_present ON seats (device) WHERE away_from IS NULL;

CREATE TABLE sessions (key TEXT NOT NULL, seat TEXT NOT NULL, UNIQUE (key, seat));
CREATE INDEX sessions_seat ON sessions (seat);

CREATE TABLE rooms (name TEXT PRIMARY KEY, archived INTEGER NOT NULL, rank INTEGER NOT NULL) WITHOUT ROWID;
-- `present` follows the seat, so that a broadcast never walks the seats of the past.
CREATE TABLE members (
  device TEXT NOT NULL, seat TEXT NOT NULL, room TEXT NOT NULL, present INTEGER NOT NULL DEFAULT 1,
  PRIMARY KEY (device, seat, room)
) WITHOUT ROWID;
CREATE INDEX members_present ON members (room, device, seat) WHERE present;
CREATE TRIGGER seat_presence AFTER UPDATE OF away_from ON seats BEGIN
  UPDATE members SET present = new.away_from IS NULL WHERE device = new.device AND seat = new.name;
END;
INSERT INTO rooms VALUES ('main', 0, 0);

-- An entry's index. Its text is in the journal row with the same `seq`.
CREATE TABLE entries (
  seq INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  author TEXT NOT NULL,
  seat TEXT NOT NULL,
  type TEXT NOT NULL,
  kind TEXT NOT NULL,
  room TEXT,
  re TEXT,
  thread TEXT,
  rank INTEGER NOT NULL,
  written_at REAL NOT NULL,  -- By the author's clock.
  received_at REAL NOT NULL,
  state TEXT NOT NULL,
  replaced_by TEXT,
  expires_at REAL,
  stalls_at REAL,
  copies INTEGER NOT NULL,
  routine INTEGER NOT NULL,
  redelivered INTEGER NOT NULL,
  is_history INTEGER NOT NULL,  -- Written before this machine joined, so it is nobody's mail.
  folder TEXT NOT NULL
);
CREATE INDEX entries_room ON entries (room, rank, id);
CREATE INDEX entries_arrival ON entries (room, seq);
CREATE INDEX entries_thread ON entries (thread, rank, id) WHERE thread IS NOT NULL;
CREATE INDEX entries_re ON entries (re) WHERE re IS NOT NULL;
CREATE INDEX entries_written ON entries (written_at);
CREATE INDEX entries_open ON entries (author, seat) WHERE state = 'open';
CREATE INDEX entries_expiring ON entries (expires_at) WHERE expires_at IS NOT NULL AND state IN ('open', 'plain');
CREATE INDEX entries_expired ON entries (seq) WHERE state = 'expired';
CREATE INDEX entries_watched ON entries (stalls_at) WHERE stalls_at IS NOT NULL;

-- The local seats that wrote or were sent each direct entry.
CREATE TABLE parties (seat TEXT, rank INTEGER, entry TEXT, PRIMARY KEY (seat, rank, entry)) WITHOUT ROWID;

CREATE VIRTUAL TABLE search USING fts5 (
  text, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2'
);

-- For a local seat, its inbox. For a remote one, what its marks have told.
CREATE TABLE deliveries (
  entry TEXT NOT NULL,
  device TEXT NOT NULL,
  seat TEXT NOT NULL,
  arrival INTEGER NOT NULL DEFAULT 0,
  meant INTEGER NOT NULL DEFAULT 1,
  wake TEXT NOT NULL DEFAULT '',
  pressing INTEGER NOT NULL DEFAULT 0,
  interrupt INTEGER NOT NULL DEFAULT 0,
  not_before REAL NOT NULL DEFAULT 0,
  unread INTEGER NOT NULL DEFAULT 0,
  parts_read INTEGER NOT NULL DEFAULT 0,
  owed INTEGER NOT NULL DEFAULT 0,
  inherited INTEGER NOT NULL DEFAULT 0,
  delivered_at REAL,
  woken_at REAL,
  read_at REAL,
  working_at REAL,
  answered_at REAL,
  failed_at REAL,
  note TEXT NOT NULL DEFAULT '',
  PRIMARY KEY (entry, device, seat)
) WITHOUT ROWID;
CREATE INDEX deliveries_inbox ON deliveries (seat, pressing DESC, arrival) WHERE unread;
CREATE INDEX deliveries_due ON deliveries (seat, arrival) WHERE wake = 'due' AND unread;
CREATE INDEX deliveries_rung ON deliveries (seat, woken_at) WHERE wake = 'rung' AND unread;
CREATE INDEX deliveries_read ON deliveries (seat, read_at, arrival) WHERE device = '' AND NOT unread;
CREATE INDEX deliveries_owed ON deliveries (seat, arrival) WHERE owed;
CREATE INDEX deliveries_failed ON deliveries (failed_at) WHERE failed_at IS NOT NULL;
CREATE INDEX deliveries_stopped ON deliveries (delivered_at) WHERE wake IN ('loop', 'cap');
CREATE INDEX deliveries_person ON deliveries (delivered_at) WHERE wake = 'person' AND device != '';
CREATE TRIGGER unread_added AFTER INSERT ON deliveries WHEN new.unread BEGIN
  UPDATE seats SET unread = unread + 1 WHERE device = '' AND name = new.seat;
END;
CREATE TRIGGER unread_changed AFTER UPDATE OF unread ON deliveries WHEN new.unread != old.unread BEGIN
  UPDATE seats SET unread = unread + new.unread - old.unread WHERE device = '' AND name = new.seat;
END;
CREATE TRIGGER unread_removed AFTER DELETE ON deliveries WHEN old.unread BEGIN
  UPDATE seats SET unread = unread - 1 WHERE device = '' AND name = old.seat;
END;

CREATE TABLE requests (
  seat TEXT, key TEXT, digest BLOB NOT NULL, entry TEXT NOT NULL, result BLOB NOT NULL, PRIMARY KEY (seat, key)
) WITHOUT ROWID;
-- The machines of which an entry's writer has been told that it failed there, or woke nobody.
CREATE TABLE reported (entry TEXT, device TEXT, PRIMARY KEY (entry, device)) WITHOUT ROWID;
CREATE TABLE last_inbox (seat TEXT PRIMARY KEY, key TEXT NOT NULL, result BLOB NOT NULL);
CREATE TABLE parked (n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, seat TEXT NOT NULL, expires_at REAL, body BLOB NOT NULL);
CREATE INDEX parked_seat ON parked (seat, n);
CREATE TABLE buckets (owner TEXT PRIMARY KEY, spent REAL NOT NULL, at REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE holds (device TEXT PRIMARY KEY, until REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE twins (
  seat TEXT, digest BLOB, device TEXT, recipient TEXT, name TEXT NOT NULL, entry TEXT NOT NULL, at REAL NOT NULL,
  PRIMARY KEY (seat, digest, device, recipient)
) WITHOUT ROWID;
CREATE INDEX twins_age ON twins (at);
CREATE TABLE edits (path TEXT, seat TEXT, at REAL NOT NULL, warned TEXT NOT NULL, PRIMARY KEY (path, seat)) WITHOUT ROWID;
CREATE TABLE chunks (hash BLOB, seq INTEGER, size INTEGER NOT NULL, PRIMARY KEY (hash, seq)) WITHOUT ROWID;
CREATE TABLE tallies (seat TEXT, what TEXT, n INTEGER NOT NULL, PRIMARY KEY (seat, what)) WITHOUT ROWID;

CREATE TABLE calls (
  id TEXT PRIMARY KEY,
  seq INTEGER NOT NULL UNIQUE,
  caller_device TEXT NOT NULL,
  caller TEXT NOT NULL,
  callee_device TEXT NOT NULL,
  callee TEXT NOT NULL,
  subject TEXT NOT NULL,
  state TEXT NOT NULL,
  voicemail INTEGER NOT NULL,
  reason TEXT NOT NULL,
  summary TEXT NOT NULL,
  screened INTEGER NOT NULL,
  active_at REAL NOT NULL
) WITHOUT ROWID;
CREATE INDEX calls_live ON calls (seq) WHERE state != 'ended';
CREATE INDEX calls_caller ON calls (caller_device, caller, seq);
CREATE INDEX calls_callee ON calls (callee_device, callee, seq);
