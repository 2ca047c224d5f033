-- The memos server's data. The tables are in mcp_qa_eval/demo/memos/schema.sql.
-- Times count back from the start, so order and counts are stable and dates are not.
--
-- questions/memos_eval.xml counts authors, reactions, pins and code blocks "in every memo". So that this
-- has one reading, comments and archived memos add no author, reaction, pin or code block.
PRAGMA user_version = 1;  -- the seed format

INSERT INTO user (id, username, display_name, email, role, created) VALUES
  (1, 'demo', 'Demo User', 'demo@example.com', 'ADMIN', strftime('%s', 'now', '-400 days')),
  (2, 'alice', 'Alice', 'alice@example.com', 'USER', strftime('%s', 'now', '-380 days'));

-- The seven memos on the timeline.
INSERT INTO memo (id, creator, pinned, created, content) VALUES
('k7w2', 'demo', 1, strftime('%s', 'now', '-2 days'),
'# Start here

This is our shared notebook. Keep each memo to one thought.

- [x] Invite Alice
- [ ] Move the old paper notes in

Back it up on Fridays:

```sh
cp notebook.db backups/
```

#welcome #howto'),
('p4s9', 'demo', 1, strftime('%s', 'now', '-5 days'),
'Thanks to those who pay for this server: [Larkfield Hosting](https://larkfield.example.com) and [Quill & Co](https://quill.example.com).

#sponsors'),
('d3n6', 'demo', 0, strftime('%s', 'now', '-8 days'),
'## Balcony garden

The tomatoes are finished, and the chard is still going. Sowing dates are in [this calendar](https://seeds.example.com/calendar).

#garden'),
('m8v5', 'alice', 0, strftime('%s', 'now', '-9 days'),
'## Movie watchlist

1. Rear Window (seen)
2. My Neighbor Totoro (seen)
3. Arrival
4. Paddington

#movies #watchlist'),
('t5b1', 'demo', 0, strftime('%s', 'now', '-13 days'),
'## Travel bucket list

- [x] Ride the trams of Lisbon
- [ ] See the Northern Lights in Iceland this winter
- [ ] Cycle around Taiwan
- [ ] Cross the salt flats of Bolivia

#travel #bucketlist'),
('g6c4', 'demo', 0, strftime('%s', 'now', '-17 days'),
'## Git cheat sheet

The git commands that I always have to look up:

```sh
git switch -          # back to the previous branch
git restore -p        # undo part of a file
git bisect run make   # find the commit that broke it
```

#dev #cheatsheet'),
('r9e7', 'alice', 0, strftime('%s', 'now', '-22 days'),
'## On my nightstand

Started reading the book *Deep Work* by Cal Newport. Three chapters in, my phone now sleeps in the kitchen.

#books #reading');

INSERT INTO reaction (memo, creator, emoji) VALUES
  ('k7w2', 'alice', '👋'), ('k7w2', 'alice', '👍'), ('k7w2', 'demo', '🎉'),
  ('p4s9', 'alice', '🙏'), ('p4s9', 'demo', '👍'),
  ('d3n6', 'alice', '🌱'), ('d3n6', 'demo', '🍅'),
  ('t5b1', 'alice', '🤩'),
  ('g6c4', 'alice', '🔥'),
  ('r9e7', 'demo', '💡'), ('r9e7', 'demo', '👍'), ('r9e7', 'alice', '📚');

-- The rest is reached only by following ids, which is what questions/memos_multihop.xml asks for.
INSERT INTO memo (id, creator, state, created, content) VALUES
('a2l8', 'alice', 'ARCHIVED', strftime('%s', 'now', '-60 days'), 'Old laptop, before the wipe. Hostname: marmot. Shell: fish.'),
('a5l3', 'demo', 'ARCHIVED', strftime('%s', 'now', '-70 days'), 'Old laptop, before the wipe. Hostname: heron. Shell: zsh.'),
('a7c1', 'alice', 'ARCHIVED', strftime('%s', 'now', '-80 days'), 'Library talk on attention. Speaker: Ines Varga.'),
('a9c6', 'alice', 'ARCHIVED', strftime('%s', 'now', '-90 days'), 'Library talk on sleep. Speaker: Tomas Okafor.'),
('a3f4', 'alice', 'ARCHIVED', strftime('%s', 'now', '-100 days'), 'Scans from the kitchen drawer.'),
('a8f2', 'demo', 'ARCHIVED', strftime('%s', 'now', '-110 days'), 'Scans from the hall cupboard.'),
('a4h7', 'demo', 'ARCHIVED', strftime('%s', 'now', '-120 days'), 'Bicycle service. Workshop: Spoke House.'),
('a1h5', 'alice', 'ARCHIVED', strftime('%s', 'now', '-130 days'), 'Bicycle service. Workshop: Chain Gang.'),
('a6w9', 'demo', 'ARCHIVED', strftime('%s', 'now', '-200 days'), 'Sixty days of walking. Each day is a comment. #streak');

UPDATE memo SET place = 'Lisbon', latitude = 38.72, longitude = -9.14 WHERE id = 't5b1';
UPDATE memo SET place = 'Ghent', latitude = 51.05, longitude = 3.73 WHERE id = 'r9e7';
UPDATE memo SET place = 'Utrecht', latitude = 52.09, longitude = 5.12 WHERE id = 'd3n6';

INSERT INTO memo (id, parent, creator, created, content) VALUES
('c1k3', 'k7w2', 'alice', strftime('%s', 'now', '-40 hours'), 'Which memo should a newcomer read next?'),
('c8k6', 'c1k3', 'demo', strftime('%s', 'now', '-39 hours'), 'Try memos/d3n6, it is short.'),
('c2d5', 'd3n6', 'alice', strftime('%s', 'now', '-7 days'), 'Which tomato did best?'),
('c7d9', 'c2d5', 'demo', strftime('%s', 'now', '-6 days'), 'Tigerella, by a long way.'),
('c3m2', 'm8v5', 'demo', strftime('%s', 'now', '-8 days'), 'The cinema programme is attachments/f5p8.'),
('c9m7', 'm8v5', 'alice', strftime('%s', 'now', '-7 days'), 'My ticket stubs are attached to memos/a3f4.'),
('c4t8', 't5b1', 'alice', strftime('%s', 'now', '-12 days'), 'Where will you sleep on the winter trip?'),
('c6t1', 'c4t8', 'demo', strftime('%s', 'now', '-11 days'), 'At a guesthouse called Birkihof.'),
('c5g4', 'g6c4', 'alice', strftime('%s', 'now', '-16 days'), 'My aliases were lost with the laptop in memos/a2l8.'),
('c0g7', 'g6c4', 'demo', strftime('%s', 'now', '-15 days'), 'Bisect saved my afternoon again today.'),
('c2r6', 'r9e7', 'demo', strftime('%s', 'now', '-21 days'), 'This reminds me of the talk that you went to.'),
('c7r3', 'r9e7', 'alice', strftime('%s', 'now', '-20 days'), 'I have to return it to the Zuidpark library by Friday.'),
('c4h2', 'a4h7', 'alice', strftime('%s', 'now', '-119 days'), 'Did you keep the paperwork?'),
('c9h8', 'c4h2', 'demo', strftime('%s', 'now', '-118 days'), 'Here it is.'),
('c3h6', 'a1h5', 'demo', strftime('%s', 'now', '-129 days'), 'Was it expensive?');

-- More comments than one page holds. The longest walk is among the oldest, so it is on the second page.
WITH RECURSIVE days (day) AS (SELECT 1 UNION ALL SELECT day + 1 FROM days WHERE day < 60)
INSERT INTO memo (id, parent, creator, created, content)
SELECT printf('w%03d', day), 'a6w9', 'demo', strftime('%s', 'now', (day - 200) || ' days'),
       printf('Day %d: %d steps.', day, CASE day WHEN 7 THEN 23418 ELSE 4000 + day * 7919 % 9000 END)
FROM days;

INSERT INTO reference (memo, related) VALUES ('c2r6', 'a7c1'), ('a9c6', 'a7c1');

INSERT INTO attachment (id, memo, filename, type, size, created) VALUES
  ('f5p8', NULL, 'lumen-autumn.pdf', 'application/pdf', 482113, strftime('%s', 'now', '-8 days')),
  ('f2p1', NULL, 'lumen-summer.pdf', 'application/pdf', 455020, strftime('%s', 'now', '-95 days')),
  ('f7s3', 'a3f4', 'scan-014.png', 'image/png', 98304, strftime('%s', 'now', '-97 days')),
  ('f1s6', 'a3f4', 'scan-027.png', 'image/png', 731554, strftime('%s', 'now', '-98 days')),
  ('f9s2', 'a3f4', 'scan-031.png', 'image/png', 204877, strftime('%s', 'now', '-99 days')),
  ('f4s5', 'a8f2', 'scan-052.png', 'image/png', 918200, strftime('%s', 'now', '-110 days')),
  ('f6w4', 'c9h8', 'warranty.pdf', 'application/pdf', 61440, strftime('%s', 'now', '-118 days'));

INSERT INTO shortcut (id, owner, title, filter) VALUES
  ('s1', 'demo', 'Loose ends', 'has_incomplete_tasks && !pinned'),
  ('s2', 'demo', 'Catch up', 'creator == "users/alice" && !("movies" in tags)'),
  ('s3', 'demo', 'Habit', '"streak" in tags');
