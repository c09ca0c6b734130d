import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execaSync } from 'execa';

/** A real key pair in `dir`, and what `ssh-keygen` signs with it. */
export function sshKey(dir, name = 'reviewer', type = 'ed25519') {
  const file = join(dir, name);
  execaSync('ssh-keygen', [
    '-q',
    '-t',
    type,
    ...(type === 'rsa' ? ['-b', '2048'] : []),
    '-N',
    '',
    '-C',
    name,
    '-f',
    file,
  ]);
  return {
    file,
    line: readFileSync(`${file}.pub`, 'utf8').trim(),
    sign: (input, namespace = 'countersign') =>
      execaSync('ssh-keygen', ['-Y', 'sign', '-n', namespace, '-f', file], { input, stripFinalNewline: false }).stdout,
  };
}
