import { createHash, generateKeyPairSync, sign } from 'node:crypto';

const field = (value) => {
  const bytes = Buffer.from(value);
  const length = Buffer.alloc(4);
  length.writeUInt32BE(bytes.length);
  return Buffer.concat([length, bytes]);
};
const fields = (...values) => Buffer.concat(values.map(field));

/** Makes SSH signatures without starting a process, for runs that need thousands. The App verifies them with ssh-keygen. */
export function quickSigner() {
  const { publicKey, privateKey } = generateKeyPairSync('ed25519');
  const blob = fields('ssh-ed25519', Buffer.from(publicKey.export({ format: 'jwk' }).x, 'base64url'));
  const magic = Buffer.from('SSHSIG');
  return {
    publicKey: `ssh-ed25519 ${blob.toString('base64')}`,
    sign(line) {
      const scope = ['countersign', '', 'sha512'];
      const signed = Buffer.concat([magic, fields(...scope, createHash('sha512').update(line).digest())]);
      const signature = fields('ssh-ed25519', sign(null, signed, privateKey));
      const whole = Buffer.concat([magic, Buffer.from([0, 0, 0, 1]), fields(blob, ...scope, signature)]);
      return `-----BEGIN SSH SIGNATURE-----\n${whole.toString('base64').replace(/.{70}/g, '$&\n')}\n-----END SSH SIGNATURE-----`;
    },
  };
}
