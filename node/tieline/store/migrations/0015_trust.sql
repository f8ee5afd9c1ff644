-- What the person has allowed or denied another machine here. With no row, rules/authority.py has the default.
CREATE TABLE trust (
  device TEXT,
  power TEXT,
  project TEXT,  -- Empty for every project.
  allowed INTEGER NOT NULL,
  PRIMARY KEY (device, power, project)
) WITHOUT ROWID;

-- The entry asked to interrupt, and the seat's machine did not let it.
ALTER TABLE receipts ADD COLUMN interrupt_denied INTEGER NOT NULL DEFAULT 0;
