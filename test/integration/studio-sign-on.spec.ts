import { as, bigRefund, closeAll, closedLater, jwt, startShop, token } from '../access/harness.js';
import { hasBrowser, launchBrowser, openTab } from '../support/browser.js';

afterEach(closeAll);

(hasBrowser ? it : it.skip)(
  "an admin with single sign-on follows another user's ids in Studio",
  async () => {
    const shop = await startShop({ config: { auth: { jwt } } });
    const alice = as(shop, token());
    const { trace_id, run_id } = (await alice.query({ session_id: 'one', content: 'Where is my parcel?' })).data;
    const waiting = (await alice.query({ content: bigRefund })).data;
    const key = token({ sub: 'bob', roles: ['admin'] });
    const { page } = closedLater(await openTab(closedLater(await launchBrowser()), shop.url, { key }));

    for (const id of [trace_id, run_id, 'one']) {
      await page.goto(`/studio/find?q=${id}`);
      await page.getByText('Where is my parcel?').first().waitFor();
    }
    await page.goto(`/studio/runs/${waiting.run_id}`);
    expect(await page.getByRole('button', { name: 'Cancel run' }).isDisabled()).toBe(true);
  },
  120_000,
);
