import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** A real SSH key in `dir`, which signs as the command in a check run does. */
export function sshKey(dir, name, type = 'ed25519') {
  const file = join(dir, name);
  execFileSync('ssh-keygen', [
    '-q',
    '-t',
    type,
    '-N',
    '',
    '-C',
    name,
    '-f',
    file,
    ...(type === 'rsa' ? ['-b', '2048'] : []),
  ]);
  return {
    file,
    publicKey: readFileSync(`${file}.pub`, 'utf8').trim(),
    sign: (input, namespace = 'countersign') =>
      execFileSync('ssh-keygen', ['-Y', 'sign', '-n', namespace, '-f', file], { input, stdio: 'pipe' }).toString(),
  };
}
