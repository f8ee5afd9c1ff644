CREATE TABLE notify_targets (
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  url TEXT NOT NULL,
  command TEXT NOT NULL,  -- A JSON list, empty for an address.
  with_text INTEGER NOT NULL,
  added_at REAL NOT NULL,
  fault TEXT NOT NULL,
  UNIQUE (url, command)
);

-- The items of which the person has been told, through a target here or by another machine.
CREATE TABLE told (key TEXT, teller TEXT, at REAL NOT NULL, PRIMARY KEY (key, teller)) WITHOUT ROWID;
