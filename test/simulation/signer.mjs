import { createHash, generateKeyPairSync, sign } from 'node:crypto';

const field = (value) => {
  const bytes = Buffer.from(value);
  const length = Buffer.alloc(4);
  length.writeUInt32BE(bytes.length);
  return Buffer.concat([length, bytes]);
};
const fields = (...values) => Buffer.concat(values.map(field));

/** By its base64 text: what each signature made here is over, and by which key. */
const made = new Map();
const textOf = (armoured) => armoured.replace(/-----.*?-----|\s/g, '');

/** Gives the verdicts that the App's own check would, for the signatures that were made here. */
export async function checkInProcess(line, armoured, keys) {
  const { over, key } = made.get(textOf(armoured));
  if (!keys.includes(key)) return { reason: 'unknown-key', fingerprint: key };
  return over === line ? { signature: { armoured, key } } : { reason: 'mismatch', fingerprint: key };
}

export const forgetSignatures = () => made.clear();

/** Makes real SSH signatures without starting a process, for runs that need thousands. */
export function quickSigner() {
  const { publicKey, privateKey } = generateKeyPairSync('ed25519');
  const blob = fields('ssh-ed25519', Buffer.from(publicKey.export({ format: 'jwk' }).x, 'base64url'));
  const magic = Buffer.from('SSHSIG');
  const key = `ssh-ed25519 ${blob.toString('base64')}`;
  return {
    publicKey: key,
    sign(line) {
      const scope = ['countersign', '', 'sha512'];
      const signed = Buffer.concat([magic, fields(...scope, createHash('sha512').update(line).digest())]);
      const signature = fields('ssh-ed25519', sign(null, signed, privateKey));
      const whole = Buffer.concat([magic, Buffer.from([0, 0, 0, 1]), fields(blob, ...scope, signature)]);
      made.set(whole.toString('base64'), { over: line, key });
      return `-----BEGIN SSH SIGNATURE-----\n${whole.toString('base64').replace(/.{70}/g, '$&\n')}\n-----END SSH SIGNATURE-----`;
    },
  };
}
