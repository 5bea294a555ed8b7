import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core';

const names = ['chromium', 'chromium-browser', 'google-chrome'];
const folders = (process.env.PATH ?? '').split(delimiter);
const executablePath = names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);

/** With CI set, a missing browser fails the test instead of skipping it. */
export const hasBrowser = Boolean(executablePath ?? process.env.CI);

export function launchBrowser(): Promise<Browser> {
  if (!executablePath) throw new Error(`None of ${names.join(', ')} is on PATH.`);
  const quiet = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--no-first-run'];
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic', ...quiet] });
}

export interface Tab {
  page: Page;
  /** Console errors, uncaught errors, dialogs and requests that would have left the gateway. */
  problems: string[];
  /** Lets pass the console's line about replies with this status, which a test provokes. */
  allowStatus(status: number): void;
  /** Fails if there were problems. */
  close(): Promise<void>;
}

/** A tab with a profile of its own. Paths are relative to `url`, and `key` signs it in to Studio. */
export async function openTab(
  browser: Browser,
  url: string,
  { key, ...options }: BrowserContextOptions & { key?: string } = {},
): Promise<Tab> {
  const context = await browser.newContext({ baseURL: url, viewport: { width: 1280, height: 800 }, ...options });
  const problems: string[] = [];
  const allowed = new Set<number>();
  await context.route(
    ({ origin }) => origin !== new URL(url).origin,
    (route) => {
      problems.push(`A request left for ${route.request().url()}`);
      return route.abort();
    },
  );
  if (key) await context.addInitScript((key) => sessionStorage.setItem('agent-gateway.credentials', key), key);
  const page = await context.newPage();
  page.on('pageerror', (error) => problems.push(String(error)));
  page.on('dialog', (dialog) => {
    if (dialog.type() === 'alert') problems.push(`An alert said ${dialog.message()}`);
    void dialog.accept();
  });
  page.on('console', (message) => {
    const status = Number(/responded with a status of (\d+)/.exec(message.text())?.[1]);
    if (message.type() === 'error' && !allowed.has(status))
      problems.push(`${message.text()} ${message.location().url}`);
  });
  const close = async () => {
    await context.close();
    if (problems.length > 0) throw new Error(problems.join('\n'));
  };
  return { page, problems, allowStatus: (status) => void allowed.add(status), close };
}
