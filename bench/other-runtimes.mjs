// Rows for the peers that do not run on Node. Each is built on first use, in its own folder.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';

const folderOf = (name) => join(import.meta.dirname, 'peers', name);
const run = (cwd, program, ...args) => execFileSync(program, args, { cwd, stdio: ['ignore', 2, 2] });

export function jvmPeer(name) {
  const java = process.env.JAVA_HOME ? join(process.env.JAVA_HOME, 'bin/java') : 'java';
  const tuning = ['-Xms1g', '-Xmx1g', '-XX:+UseSerialGC', '-XX:+AlwaysPreTouch'];
  // Reactor sizes its pool for blocking work by the cores that it sees, and each open stream holds a thread of it.
  // Virtual threads are off: with them, both peers spin for ever on one core.
  const threads = ['-Dreactor.schedulers.defaultBoundedElasticSize=512'];
  const quiet = ['--logging.level.root=error', '--spring.main.banner-mode=off', '--server.address=127.0.0.1'];
  const jar = join(folderOf(name), 'target/peer.jar');
  return {
    peer: name,
    slowToWarm: 6,
    install: () => run(folderOf(name), 'mvn', '--batch-mode', '--quiet', 'package'),
    command: (port) => [java, ...tuning, ...threads, '-jar', jar, `--server.port=${port}`, ...quiet],
  };
}

export function pythonPeer(name) {
  const folder = folderOf(name);
  const python = join(folder, '.venv/bin/python');
  return {
    peer: name,
    // It has no compiler to warm.
    slowToWarm: 0,
    // Its 640 turns would take minutes.
    skips: 'long',
    load: ['--dialect', join(folder, 'dialect.mjs')],
    install() {
      if (!existsSync(python)) run(folder, 'python3', '-m', 'venv', '.venv');
      run(folder, python, '-m', 'pip', 'install', '--quiet', '--disable-pip-version-check', '-r', 'requirements.txt');
    },
    command: () => [python, join(folder, 'peer.py')],
  };
}
