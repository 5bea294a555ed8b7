// Measures knowledge bases through the HTTP API and prints Markdown tables; progress goes to standard error. See --help.
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { measureQuality } from './knowledge/quality.mjs';
import { measureScale } from './knowledge/scale.mjs';

const usage = `npm run bench -- knowledge quality FOLDER [options]   nDCG@10 on FOLDER's candidates.jsonl and queries.jsonl
npm run bench -- knowledge scale [options]            ingestion, memory and search latency on made-up text
(node bench/knowledge.mjs ... skips the build)

  --indexes LIST    embedded,postgres; the second needs initdb and postgres on the PATH, and pgvector
quality:
  --python PATH     a Python with sentence-transformers, which adds the hybrid figure
  --model NAME      sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  --cache FILE      where its vectors are kept between runs
scale (a few minutes for each index and language):
  --languages LIST  english,chinese
  --chunks N        100000
  --searches N      300`;

const text = (fallback) => ({ type: 'string', default: fallback });
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    help: { type: 'boolean' },
    indexes: text('embedded,postgres'),
    python: text(),
    model: text('sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2'),
    cache: text(join(tmpdir(), 'agent-gateway-vectors.db')),
    languages: text('english,chinese'),
    chunks: text('100000'),
    searches: text('300'),
  },
});
const [part, folder] = positionals.filter((word, at) => at > 0 || word !== 'knowledge');
const indexes = values.indexes.split(',');
const languages = values.languages.split(',');
const [chunks, searches] = [Number(values.chunks), Number(values.searches)];
const understood =
  (part === 'scale' || (part === 'quality' && folder)) &&
  indexes.every((name) => /^(embedded|postgres)$/.test(name)) &&
  languages.every((name) => /^(english|chinese)$/.test(name)) &&
  chunks >= 10 &&
  searches >= 1;
if (values.help || !understood) {
  console.log(usage);
  process.exit(values.help ? 0 : 1);
}

const options = { ...values, folder, indexes, languages, chunks, searches };
const rows = await (part === 'scale' ? measureScale(options) : measureQuality(options));
const head = Object.keys(rows[0]);
for (const cells of [head, head.map(() => '---'), ...rows.map(Object.values)]) console.log(`| ${cells.join(' | ')} |`);
