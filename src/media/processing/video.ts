import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Media } from '../../core/media.js';
import { prepareImage } from './images.js';
import { boundedQueue } from './queue.js';
import { damaged, invalid, tooLarge } from './refusals.js';
import type { Frame } from './types.js';

const maxFrames = 16;
const timeMs = 60_000;
const queue = boundedQueue(1, 20);

// Only containers that hold their own pictures. Playlists (hls, concat, dash) would name other files and URLs.
const restricted = [
  ...[
    '-nostdin',
    '-v',
    'error',
    '-protocol_whitelist',
    'file',
    '-format_whitelist',
    'mov,matroska,avi,flv,mpeg,mpegts,ogg,asf',
  ],
  ...['-max_pixels', String(4096 * 4096), '-threads', '2'],
];

interface Moment {
  readonly seconds: number;
  /** How far the picture differs from the one before, from 0 to 1. */
  readonly change: number;
}

async function ffmpeg(args: readonly string[], signal: AbortSignal): Promise<Buffer> {
  try {
    const options = { encoding: 'buffer', maxBuffer: 2 ** 25, signal, killSignal: 'SIGKILL' } as const;
    const { stdout, stderr } = await promisify(execFile)('ffmpeg', [...restricted, ...args], options);
    if (/ended prematurely|partial file/.test(stderr.toString())) throw new Error(stderr.toString());
    return stdout;
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === 'ENOENT') {
      throw invalid('Reading a video needs ffmpeg, which is not installed on the gateway. Send images instead.', cause);
    }
    if (signal.aborted) throw tooLarge(`Reading the video takes longer than ${timeMs / 1000} s. Send a shorter one.`);
    if (String(cause).includes('max pixel')) throw tooLarge('The video is over 16 megapixels. Scale it down.', cause);
    if (String(cause).includes('matches no streams'))
      throw invalid('The video has no pictures. Send it as audio.', cause);
    return damaged('video')(cause);
  }
}

async function moments(file: string, signal: AbortSignal): Promise<Moment[]> {
  const fourPerSecond = "select='isnan(prev_selected_t)+gte(t-prev_selected_t,0.25)'";
  const filters = `${fourPerSecond},scale=160:90,format=rgb24,select='gte(scene,0)',metadata=print:file=-`;
  const report = await ffmpeg(['-i', file, '-map', '0:V:0', '-vf', filters, '-f', 'null', '-'], signal);
  const found = report.toString().matchAll(/pts_time:(\S+)\s+lavfi\.scene_score=(\S+)/g);
  return [...found].map(([, seconds, change]) => ({ seconds: Number(seconds), change: Number(change) }));
}

/** The start, then the greatest changes, kept apart so that one flickering scene cannot take them all. */
function choose(all: readonly Moment[], count: number): number[] {
  const gap = (all.at(-1)?.seconds ?? 0) / (count * 4);
  const chosen = [0];
  for (const { seconds, change } of all.toSorted((one, other) => other.change - one.change)) {
    if (chosen.length >= count || change < 0.005) break;
    if (chosen.every((taken) => Math.abs(taken - seconds) >= gap)) chosen.push(seconds);
  }
  return chosen.sort((one, other) => one - other);
}

function still(file: string, seconds: number, signal: AbortSignal): Promise<Buffer> {
  // The reported time is rounded, and must not land after its frame.
  const seek = seconds ? ['-ss', String(seconds - 0.01)] : [];
  const fit = "scale='min(1280,min(iw*sar,1280*dar))':'ow/dar'";
  return ffmpeg(
    [...seek, '-i', file, '-map', '0:V:0', '-frames:v', '1', '-vf', fit, '-c:v', 'png', '-f', 'image2pipe', '-'],
    signal,
  );
}

export function videoFrames(media: Media, count = 6): Promise<Frame[]> {
  return queue(async () => {
    if (media.kind !== 'video') throw invalid(`This needs a video, and the file is ${media.mediaType}.`);
    // A file, because most MP4s keep their index at the end, where a pipe cannot seek.
    const folder = await mkdtemp(join(tmpdir(), 'agent-gateway-video-'));
    try {
      const [file, signal] = [join(folder, 'video'), AbortSignal.timeout(timeMs)];
      await writeFile(file, media.bytes);
      const frames: Frame[] = [];
      for (const seconds of choose(await moments(file, signal), Math.min(count, maxFrames))) {
        const bytes = await still(file, seconds, signal);
        if (bytes.length)
          frames.push({ ...(await prepareImage({ kind: 'image', mediaType: 'image/png', bytes })), seconds });
      }
      if (!frames.length) throw invalid('The video has no picture that can be decoded.');
      return frames;
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  });
}
