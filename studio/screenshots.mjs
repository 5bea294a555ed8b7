// Retakes the pictures in docs/images from the demo. The argument is how many minutes its traffic runs first.
import { spawn } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import sharp from 'sharp';
import '../test/chaos/typescript.mjs';

const { launchBrowser, openTab } = await import('../test/support/browser.ts');
const minutes = Number(process.argv[2] ?? 6);
const images = join(import.meta.dirname, '../docs/images');

// With no model named, the demo uses its stand-in.
const demo = spawn(process.execPath, [join(import.meta.dirname, '../examples/demo/run.mjs')], {
  cwd: tmpdir(),
  env: { ...process.env, PORT: '0', OPENAI_API_KEY: '', OPENAI_BASE_URL: '' },
  stdio: ['ignore', 'pipe', 'inherit'],
});
process.on('exit', () => demo.kill());

async function addressOfDemo() {
  for await (const line of createInterface(demo.stdout)) {
    const url = /^Studio: +(\S+)\/studio/.exec(line)?.[1];
    if (url) return url;
  }
  throw new Error('The demo did not start.');
}

const url = await addressOfDemo();
await sleep(minutes * 60_000);
const { data } = await (await fetch(`${url}/runs?session_id=complaint-grinder`)).json();
const { run_id: id } = data.items[0];
const { steps } = (await (await fetch(`${url}/runs/${id}/timeline`)).json()).data;
const step = steps.find(({ prompt }) => prompt?.tool_results).id;
const shots = [
  ['run', `runs/${id}?${new URLSearchParams({ step })}`, 'light'],
  ['overview', 'overview', 'light'],
  ['session', 'sessions/view?id=mei-grinder', 'dark'],
];

mkdirSync(images, { recursive: true });
const browser = await launchBrowser();
for (const [name, path, colorScheme] of shots) {
  const { page, close } = await openTab(browser, url, { colorScheme, deviceScaleFactor: 1.5 });
  await page.goto(`/studio/${path}`);
  await page.locator('main:has(.card):not(:has(.loading))').waitFor();
  await sharp(await page.screenshot())
    .png({ palette: true, dither: 0 })
    .toFile(join(images, `studio-${name}.png`));
  await close();
}
await browser.close();
process.exit();
