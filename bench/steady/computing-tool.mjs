import lookUp from '../order-tool.mjs';

export default function computingTool(args) {
  for (const until = performance.now() + 2; performance.now() < until;);
  return lookUp(args);
}
