-- This machine's keys. 'member' is its place in a mesh; 'join' and 'offer' are pairings under way.
CREATE TABLE identities (
  purpose TEXT PRIMARY KEY,
  secret BLOB NOT NULL,
  mesh TEXT,
  code BLOB  -- A Code: the invite or the offer that the keys are for.
) WITHOUT ROWID;

CREATE TABLE records (mesh TEXT, id BLOB, record BLOB NOT NULL, PRIMARY KEY (mesh, id));

-- Requests to join that this machine holds for an admin who is away.
CREATE TABLE joins (
  mesh TEXT,
  id BLOB,
  request BLOB NOT NULL,
  since REAL NOT NULL,
  answer BLOB,
  PRIMARY KEY (mesh, id)
);

CREATE TABLE invites (
  id BLOB PRIMARY KEY,
  secret BLOB NOT NULL,
  host TEXT NOT NULL,
  role TEXT NOT NULL,
  rooms TEXT NOT NULL,  -- Separated by spaces.
  expires_at REAL NOT NULL,
  token_life REAL,
  reusable INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE admissions (invite BLOB, device TEXT, PRIMARY KEY (invite, device)) WITHOUT ROWID;

-- Only the machine that adopted a box over SSH dials it so: no record can make a node run ssh.
CREATE TABLE tunnels (
  device TEXT PRIMARY KEY,
  address TEXT NOT NULL,
  program TEXT NOT NULL,
  agent TEXT NOT NULL
) WITHOUT ROWID;

-- The nodes of meshes that this machine has left, so that its history can still name them.
CREATE TABLE former_hosts (device TEXT PRIMARY KEY, host TEXT NOT NULL) WITHOUT ROWID;
