// A sketch is a vector at four bits a dimension, after a 32-bit scale. Scanning every sketch finds the candidates, whose
// exact cosines the database then gives. Unlike a graph index, a scan loses nothing to a filter and costs nothing to build.
import { GatewayError } from '../../core/errors.js';

/** pgvector's. */
const maxDimensions = 16_000;

/** In bytes, a multiple of four. */
export const sketchSize = (dimensions: number): number => 4 + Math.ceil(dimensions / 8) * 4;

export function unitVector(values: ArrayLike<number>): Float32Array {
  const vector = Float32Array.from(values);
  const norm = Math.sqrt(vector.reduce((sum, value) => sum + value * value, 0));
  if (vector.length > maxDimensions || !(norm > 0 && norm < Infinity)) {
    const message = `An embedding must be 1 to ${maxDimensions} finite numbers, not all zero. Check the embedding model.`;
    throw new GatewayError('upstream_rejected', message);
  }
  return vector.map((value) => value / norm);
}

export function sketch(vector: Float32Array): Buffer {
  const bytes = Buffer.alloc(sketchSize(vector.length));
  // Levels run from -7 to 7, so that the zeros of a sparse vector stay zero.
  const step = vector.reduce((largest, value) => Math.max(largest, Math.abs(value)), 0) / 7;
  const level = (at: number): number => Math.round((vector[at] ?? 0) / step) + 7;
  bytes.writeFloatLE(step);
  for (let at = 4; at < bytes.length; at++) bytes[at] = level(at * 2 - 8) | (level(at * 2 - 7) << 4);
  return bytes;
}

/** Gives a function that estimates the cosine of the query and a slot's vector: -Infinity when it has none. */
export function estimator(query: Float32Array): (sketches: DataView, slot: number) => number {
  const size = sketchSize(query.length);
  // For each byte of a sketch and each value that it can have, what it adds to the product.
  const table = new Float32Array((size - 4) * 256);
  for (let at = 0; at < table.length; at++) {
    const pair = (at >> 8) * 2;
    table[at] = (query[pair] ?? 0) * ((at & 15) - 7) + (query[pair + 1] ?? 0) * (((at >> 4) & 15) - 7);
  }
  return (sketches, slot) => {
    const step = sketches.getFloat32(slot * size, true);
    let sum = 0;
    for (let row = 0, at = slot * size + 4; row < table.length; row += 1024, at += 4) {
      const word = sketches.getInt32(at, true);
      sum +=
        (table[row + (word & 255)] ?? 0) +
        (table[row + 256 + ((word >> 8) & 255)] ?? 0) +
        ((table[row + 512 + ((word >> 16) & 255)] ?? 0) + (table[row + 768 + (word >>> 24)] ?? 0));
    }
    return step > 0 ? sum * step : -Infinity;
  };
}
