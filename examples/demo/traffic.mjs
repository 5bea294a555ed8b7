// What Studio shows in the demo. All of it goes through the public API, as a backend's calls would.
const policies = [
  {
    id: 'returns',
    title: 'Returns',
    text: 'You can return any unused item within 30 days of delivery. Returns are free with the prepaid label.',
  },
  {
    id: 'damage',
    title: 'Damaged items',
    text: 'A damaged item is refunded in full, and need not be sent back. Refunds above $500 are checked by a person.',
  },
  {
    id: 'delivery',
    title: 'Delivery',
    text: 'Delivery takes two to four working days. If a delivery is more than a week late, we pay the postage back.',
  },
  {
    id: 'warranty',
    title: 'Warranty',
    text: 'Electrical appliances have a warranty of two years, which covers parts and labour.',
  },
];

/** These change nothing in the shop, so they can be asked again and again. */
const visits = [
  ['orders', 'Where is order 24680?'],
  ['orders', 'Has order 67890 been shipped?'],
  ['orders', 'Where is order 13579?'],
  ['orders', 'I cannot find order 99999.'],
  ['support', 'How long is the warranty?'],
  ['support', 'Can I return an unused item?'],
  ['support', 'When will the delivery of order 13579 come?'],
  ['complaints', 'Order 13579 is ten days late, and nobody has told me why.'],
];
const users = ['ann', 'mei', 'omar', 'sofia', 'tomas'];

const cases = [
  { input: 'Where is order 12345?', expected_output: 'Mill Street' },
  { input: 'Has order 67890 been shipped?', expected_output: 'in transit' },
  { input: 'Where is order 13579?', expected_output: 'delayed' },
  { input: 'Refund the scale of order 24680.', expected_output: 'reference' },
  { input: 'Wo ist die Bestellung 12345?', expected_output: 'Mill Street' },
];

async function post(url, body, expected = [200, 202]) {
  const headers = { 'content-type': 'application/json' };
  const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify(body) });
  const { message } = await response.json();
  if (!expected.includes(response.status)) throw new Error(`POST ${url} gave ${response.status}: ${message}`);
}

export const addPolicies = (url) => post(`${url}/knowledge/policies/documents`, { documents: policies });

/** Resolves when each kind of run has happened. From then on, a customer comes every few seconds. */
export async function sendTraffic(url, standIn) {
  let serial = 1000;
  const ask = (agent, content, fields, expected) => {
    const visitor = { session_id: `chat-${++serial}`, user_id: users[serial % users.length] };
    return post(`${url}/agent/query`, { agent, content, ...visitor, ...fields }, expected);
  };
  await Promise.all(visits.map(([agent, content]) => ask(agent, content)));

  standIn.down.add('scripted-stand-in');
  await ask('orders', 'Where is order 67890?');
  standIn.down.add('scripted-spare');
  await ask('orders', 'Where is order 12345?', {}, [503]);
  standIn.down.clear();

  async function converse() {
    const mei = { session_id: 'mei-grinder', user_id: 'mei' };
    await ask('support', 'What happens if an item is damaged?', mei);
    await ask('orders', 'Where is order 24680?', mei);
    await ask('orders', 'The grinder has a cracked hopper. Please refund it.', mei);
  }
  await Promise.all([
    converse(),
    ask('orders', 'I have waited long enough. Refund order 13579.'),
    ask('complaints', 'The grinder of order 24680 came damaged.', { session_id: 'complaint-grinder' }),
    post(`${url}/evaluations`, { name: 'Order questions', agent: 'orders', cases }),
  ]);

  const visit = () => ask(...visits[Math.floor(Math.random() * visits.length)]).catch(() => undefined);
  setInterval(visit, 6000);
}
