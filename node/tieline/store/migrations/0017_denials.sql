-- The powers that another machine denies to this one, as its latest card says.
CREATE TABLE denials (
  device TEXT,
  power TEXT,
  PRIMARY KEY (device, power)
) WITHOUT ROWID;
