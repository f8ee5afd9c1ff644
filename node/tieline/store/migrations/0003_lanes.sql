-- What this node knows of its lanes to each peer.
CREATE TABLE lane_peers (
  device TEXT PRIMARY KEY,
  scope BLOB NOT NULL,
  met INTEGER NOT NULL,  -- The journal position at which the peer was first known with this scope.
  standing INTEGER NOT NULL DEFAULT 1,  -- 0 once the writers of its mail were told that it is gone.
  record BLOB            -- A PeerRecord. It may lag, which costs a resend.
) WITHOUT ROWID;

-- Where this node stands in each peer's lanes.
CREATE TABLE cursors (
  device TEXT, lane INTEGER, cursor BLOB NOT NULL, PRIMARY KEY (device, lane)
) WITHOUT ROWID;

-- Events that were received and not applied.
CREATE TABLE set_aside (
  n INTEGER PRIMARY KEY,
  author TEXT NOT NULL,
  event TEXT NOT NULL,  -- Its id, or '' if it has no sound one.
  digest BLOB NOT NULL,
  tried_by TEXT NOT NULL,  -- The version of tieline that last tried it.
  reason TEXT NOT NULL,
  item BLOB NOT NULL,
  UNIQUE (author, event, digest)
);
