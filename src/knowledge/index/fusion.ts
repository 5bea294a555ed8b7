import type { Hit, Rankings } from './index.js';

/** How many hits to ask of each ranking, at least, before fusing them. */
export const fusionDepth = 50;

/** One list, best first. Each ranking's scores are scaled to run from 0 to 1, and added by weight. */
export function fuse({ keyword, vector }: Rankings, vectorWeight = 0.5): Hit[] {
  if (keyword.length === 0 || vector.length === 0) return [...keyword, ...vector];
  const fused = new Map<string, Hit>();
  const add = (hits: Hit[], weight: number, floor: number): void => {
    const range = (hits[0]?.score ?? 0) - floor;
    for (const hit of hits) {
      const key = `${hit.position}:${hit.documentId}`;
      const share = range > 0 ? (hit.score - floor) / range : 1;
      fused.set(key, { ...hit, score: (fused.get(key)?.score ?? 0) + weight * share });
    }
  };
  add(keyword, 1 - vectorWeight, 0);
  add(vector, vectorWeight, vector.at(-1)?.score ?? 0);
  return [...fused.values()].sort((one, other) => other.score - one.score);
}
