// A sample of the REST service that a shop already has. It knows nothing of agents.
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { sendJson, serve } from './json-server.mjs';

const orders = [
  {
    order_id: '12345',
    status: 'delivered',
    location: 'the parcel locker on Mill Street',
    items: [
      { name: 'kettle', price: 49 },
      { name: 'teapot', price: 24 },
    ],
    refunded: 0,
  },
  {
    order_id: '67890',
    status: 'in transit',
    location: 'the Rotterdam depot',
    items: [{ name: 'espresso machine', price: 899 }],
    refunded: 0,
  },
  {
    order_id: '24680',
    status: 'delivered',
    location: 'the front desk',
    items: [
      { name: 'grinder', price: 129 },
      { name: 'scale', price: 35 },
    ],
    customer: { name: 'Mei Lin', phone: '+1 202 555 0143' },
    refunded: 0,
  },
  {
    order_id: '13579',
    status: 'delayed',
    location: 'the Leipzig hub',
    items: [{ name: 'stand mixer', price: 640 }],
    refunded: 0,
  },
];
const find = (id) => orders.find((order) => order.order_id === id);
const noSuchOrder = [404, { message: 'There is no such order.' }];
let refunds = 0;

function refund({ order_id, amount }) {
  const order = find(order_id);
  if (!order) return noSuchOrder;
  const left = order.items.reduce((total, item) => total + item.price, 0) - order.refunded;
  if (!(amount > 0 && amount <= left)) return [422, { message: `At most $${left} of this order can be refunded.` }];
  order.refunded += amount;
  return [201, { refund_id: `R-${++refunds}`, order_id, amount }];
}

async function route(request) {
  // As if it had a database to ask.
  await sleep(20 + Math.random() * 60);
  if (request.method === 'POST' && request.url === '/refunds') return refund(await json(request));
  const order = request.method === 'GET' && find(/^\/orders\/(\w+)$/.exec(request.url)?.[1]);
  return order ? [200, order] : noSuchOrder;
}

export const startOrderService = () =>
  serve(async (request, response) => sendJson(response, ...(await route(request))));
