-- Added to a store by its first extraction. Whatever reads format 1 can ignore these tables.

-- Each passage that was sent to a model, by the id of its row in `facts`.
CREATE TABLE extractions (passage INTEGER PRIMARY KEY, done INTEGER NOT NULL, attempts INTEGER NOT NULL);

-- The rows of `facts` that each passage gave.
CREATE TABLE extracted (passage INTEGER, fact INTEGER, PRIMARY KEY (passage, fact)) WITHOUT ROWID;

CREATE INDEX extracted_facts ON extracted (fact);

-- However a passage goes, its facts go too, unless a copy of it in another file also gave them.
CREATE TRIGGER forget_extraction AFTER DELETE ON facts WHEN old.relation = 5 BEGIN
    DELETE FROM facts WHERE id IN (SELECT fact FROM extracted WHERE passage = old.id)
        AND NOT EXISTS (SELECT 1 FROM extracted WHERE fact = facts.id AND passage != old.id);
    DELETE FROM extracted WHERE passage = old.id;
    DELETE FROM extractions WHERE passage = old.id;
END;
