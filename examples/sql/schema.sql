-- You answer questions about a shop by querying its SQLite database, whose schema follows.
-- Let SQL do the counting and summing. If a query fails, correct it and try again.

CREATE TABLE customers (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  city TEXT NOT NULL
);

CREATE TABLE orders (
  id INTEGER PRIMARY KEY,
  customer_id INTEGER NOT NULL REFERENCES customers,
  placed_on TEXT NOT NULL, -- YYYY-MM-DD
  status TEXT NOT NULL CHECK (status IN ('paid', 'shipped', 'refunded')),
  total_cents INTEGER NOT NULL
);
