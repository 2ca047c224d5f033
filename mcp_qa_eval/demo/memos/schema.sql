-- Times are Unix seconds. The user with the lowest id is the one who is signed in.
PRAGMA foreign_keys = ON;

CREATE TABLE user (
  id           INTEGER PRIMARY KEY,
  username     TEXT NOT NULL UNIQUE,
  display_name TEXT NOT NULL DEFAULT '',
  email        TEXT NOT NULL DEFAULT '',
  role         TEXT NOT NULL DEFAULT 'USER',
  created      INTEGER NOT NULL DEFAULT (strftime('%s', 'now'))
);

-- A comment is a memo with a parent.
CREATE TABLE memo (
  id         TEXT PRIMARY KEY NOT NULL,
  creator    TEXT NOT NULL REFERENCES user (username),
  parent     TEXT REFERENCES memo ON DELETE CASCADE,
  content    TEXT NOT NULL,
  state      TEXT NOT NULL DEFAULT 'NORMAL' CHECK (state IN ('NORMAL', 'ARCHIVED')),
  visibility TEXT NOT NULL DEFAULT 'PUBLIC' CHECK (visibility IN ('PRIVATE', 'PROTECTED', 'PUBLIC')),
  pinned     INTEGER NOT NULL DEFAULT 0,
  place      TEXT,
  latitude   REAL NOT NULL DEFAULT 0,
  longitude  REAL NOT NULL DEFAULT 0,
  created    INTEGER NOT NULL DEFAULT (strftime('%s', 'now')),
  updated    INTEGER
);

CREATE TABLE reference (
  memo    TEXT NOT NULL REFERENCES memo ON DELETE CASCADE,
  related TEXT NOT NULL REFERENCES memo ON DELETE CASCADE,
  PRIMARY KEY (memo, related)
);

CREATE TABLE reaction (
  id      INTEGER PRIMARY KEY AUTOINCREMENT,
  memo    TEXT NOT NULL REFERENCES memo ON DELETE CASCADE,
  creator TEXT NOT NULL REFERENCES user (username),
  emoji   TEXT NOT NULL,
  created INTEGER NOT NULL DEFAULT (strftime('%s', 'now')),
  UNIQUE (memo, creator, emoji)
);

-- No tool returns a file's bytes, so only their number is kept.
CREATE TABLE attachment (
  id       TEXT PRIMARY KEY NOT NULL,
  memo     TEXT REFERENCES memo ON DELETE CASCADE,
  filename TEXT NOT NULL,
  type     TEXT NOT NULL,
  size     INTEGER NOT NULL,
  link     TEXT NOT NULL DEFAULT '',
  created  INTEGER NOT NULL DEFAULT (strftime('%s', 'now'))
);

CREATE TABLE shortcut (
  id     TEXT PRIMARY KEY NOT NULL,
  owner  TEXT NOT NULL REFERENCES user (username),
  title  TEXT NOT NULL,
  filter TEXT NOT NULL
);
