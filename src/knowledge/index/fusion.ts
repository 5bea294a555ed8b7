import type { Hit, Rankings } from './index.js';

/** How many hits to ask of each ranking, at least, before fusing them. */
export const fusionDepth = 50;

/**
 * One list, best first, by a weighted sum. A keyword score already says how much of the query was found, so a poor match
 * leaves the order to the vectors. Each model has its own range of cosines, so they are stretched to run from 0 to 1.
 */
export function fuse({ keyword, vector }: Rankings, vectorWeight = 1 / 3): Hit[] {
  if (keyword.length === 0 || vector.length === 0) return [...keyword, ...vector];
  const fused = new Map<string, Hit>();
  const add = (hit: Hit, score: number): void => {
    const key = `${hit.position}:${hit.documentId}`;
    fused.set(key, { ...hit, score: (fused.get(key)?.score ?? 0) + score });
  };
  // A chunk that a ranking cut off counts as just below its last.
  const keywordFloor = keyword.length < fusionDepth ? 0 : (keyword.at(-1)?.score ?? 0);
  for (const hit of keyword) add(hit, (1 - vectorWeight) * (hit.score - keywordFloor));
  const floor = vector.at(-1)?.score ?? 0;
  const range = (vector[0]?.score ?? 0) - floor;
  for (const hit of vector) add(hit, vectorWeight * (range > 0 ? (hit.score - floor) / range : 1));
  return [...fused.values()].sort((one, other) => other.score - one.score);
}
