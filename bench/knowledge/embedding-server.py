"""An OpenAI-compatible /v1/embeddings for the benchmark: python embedding-server.py MODEL PORT CACHE_FILE

Needs `pip install sentence-transformers`. Vectors are kept in the cache file, so a rerun does not load the model.
"""

import functools
import json
import os
import sqlite3
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
name, port, cache_file = sys.argv[1:]
cache = sqlite3.connect(cache_file)
cache.execute("CREATE TABLE IF NOT EXISTS vectors (model, text, vector, PRIMARY KEY (model, text))")


@functools.cache
def model():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name, device="cpu")


def cached(text):
    row = cache.execute("SELECT vector FROM vectors WHERE model = ? AND text = ?", (name, text)).fetchone()
    return row and json.loads(row[0])


def embed(texts):
    if missing := [text for text in set(texts) if not cached(text)]:
        vectors = model().encode(missing).tolist()
        with cache:
            rows = [(name, text, json.dumps(vector)) for text, vector in zip(missing, vectors)]
            cache.executemany("INSERT INTO vectors VALUES (?, ?, ?)", rows)
    return [cached(text) for text in texts]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        vectors = embed([texts] if isinstance(texts, str) else texts)
        data = [{"object": "embedding", "index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        body = json.dumps({"object": "list", "model": name, "data": data}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


HTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
