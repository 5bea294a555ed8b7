import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { parse } from 'yaml';
import { closeAll, closedLater } from '../access/harness.js';
import { pdf, typed } from '../media-processing/samples.js';
import { startGateway } from '../support/gateway.js';
import { keptDirectory, start } from './service-harness.js';

afterEach(closeAll);

const page = readFileSync(new URL('../../docs/knowledge.md', import.meta.url), 'utf8').replaceAll('\r\n', '\n');
const blocks = [...page.matchAll(/^```(\w+)\n(.*?)^```$/gms)].map(([, language, code]) => ({ language, code: code! }));
const configurations = blocks.filter(({ language }) => language === 'yaml').map(({ code }) => parse(code));

it.each(configurations)('has a configuration %# that starts', async (sections) => {
  const gateway = await start(sections, { SERVICE_KEY: 'key' });
  const { data } = await gateway.with({ authorization: 'Bearer key' }).get('/knowledge');
  expect(data.items.map(({ name }: any) => name)).toEqual(Object.keys(sections.knowledge));
});

it('has curl examples that get the replies it shows', async () => {
  const gateway = closedLater(await startGateway({ config: configurations[0] }));
  const cwd = keptDirectory().DATA_DIR;
  writeFileSync(`${cwd}/handbook.pdf`, await pdf([typed('Shops open at nine.')]));
  const steady = (json: string) => JSON.parse(json, (key, value) => (/^(trace_id|score)$/.test(key) ? key : value));
  const examples = [...blocks.entries()].filter(([, { language }]) => language === 'sh');
  expect(examples.length).toBeGreaterThan(1);
  for (const [index, { code }] of examples) {
    const command = code.replaceAll('http://localhost:8080', gateway.url);
    const env = { PATH: process.env.PATH, NO_PROXY: '*' };
    const { stdout } = await promisify(execFile)('sh', ['-ec', command], { cwd, env });
    const shown = blocks[index + 1];
    if (shown?.language === 'json') expect(steady(stdout)).toEqual(steady(shown.code));
    else expect(stdout.match(/"code":\d+/g)).toEqual(code.match(/^curl/gm)!.map(() => '"code":0'));
  }
});
