const orders = new Map([['A-1001', { status: 'shipped', charges: [49.9, 49.9] }]]);

export default ({ order_id }) => orders.get(order_id) ?? { status: 'no such order' };
