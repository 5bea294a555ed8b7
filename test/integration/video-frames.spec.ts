import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import sharp from 'sharp';
import { inspect, videoFrames } from '../../src/media/processing/index.js';
import { refusal } from '../media-processing/samples.js';

const withFfmpeg = process.env.CI || !spawnSync('ffmpeg', ['-version']).error ? describe : describe.skip;
const folder = mkdtempSync(join(tmpdir(), 'video-'));
afterAll(() => rmSync(folder, { recursive: true }));

function record(name: string, source: string) {
  execFileSync('ffmpeg', ['-v', 'error', '-y', '-f', 'lavfi', '-i', source, join(folder, name)]);
  return readFileSync(join(folder, name));
}

const scenes = 'color=red:d=2[a];color=lime:d=1[b];color=blue:d=3[c];[a][b][c]concat=n=3';
const framesOf = async (bytes: Buffer, count?: number) => videoFrames(await inspect(bytes), { count });

withFfmpeg('frames of a video', () => {
  test.each(['mp4', 'webm', 'mov', 'avi'])('show each scene of %s once', async (container) => {
    const frames = await framesOf(record(`scenes.${container}`, scenes));
    expect(frames.map(({ seconds }) => Math.floor(seconds))).toEqual([0, 2, 3]);
    for (const [channel, { bytes }] of frames.entries()) {
      expect((await sharp(bytes).raw().toBuffer())[channel]).toBeGreaterThan(200);
    }
  });

  test('are at most as many as asked for, and at least one', async () => {
    expect(await framesOf(record('scenes.mp4', scenes), 2)).toHaveLength(2);
    expect(await framesOf(record('still.mp4', 'color=red:d=0.04:s=1920x1080'))).toMatchObject([
      { seconds: 0, width: 1280, height: 720 },
    ]);
  });

  test.each([
    ['sound alone', () => record('sound.mp4', 'sine=d=1'), /no pictures/],
    ['a cut-off MP4', () => record('cut.mp4', scenes).subarray(0, -500), /cut off/],
    ['a cut-off WebM', () => record('cut.webm', scenes).subarray(0, -500), /cut off/],
  ])('are refused for %s', async (_, make, words) => {
    await expect(framesOf(make())).rejects.toMatchObject(refusal('invalid_media', words));
  });

  test('never come from a file that a playlist names', async () => {
    record('private.ts', scenes);
    const playlist = `#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n${join(folder, 'private.ts')}\n#EXT-X-ENDLIST\n`;
    const failure = (text: string) =>
      videoFrames({ kind: 'video', mediaType: 'video/mp4', bytes: Buffer.from(text) }).catch((error) => error);
    expect(await failure(playlist)).toMatchObject(refusal('invalid_media', /damaged/));
    expect(String((await failure('ffconcat version 1.0\nfile private.ts\n')).cause)).toMatch(/not on whitelist/);
  });
});

test('a gateway without ffmpeg says so', () => {
  const script = `const { videoFrames } = await import('./src/media/processing/index.ts');
    await videoFrames({ kind: 'video', bytes: Buffer.from('x') }).catch((error) => console.log(error.message));`;
  const args = ['--import', './test/chaos/typescript.mjs', '--input-type=module', '--eval', script];
  expect(execFileSync(process.execPath, args, { env: { PATH: folder } }).toString()).toMatch(/needs ffmpeg/);
});
