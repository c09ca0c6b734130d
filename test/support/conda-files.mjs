import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execaSync } from 'execa';

/** By path, the conda channel `/own`. Its only package, `greeter`, has these versions, and sets GREETING when it is activated. */
export function channelFiles(dir, versions) {
  const served = {};
  const packages = {};
  for (const version of versions) {
    const index = { name: 'greeter', version, build: '0', build_number: 0, depends: [], subdir: 'noarch' };
    const own = {
      'bin/greeter': `#!/bin/sh\necho $GREETING ${version}\n`,
      'etc/conda/activate.d/a.sh': 'export GREETING=hello',
    };
    const cwd = join(dir, `greeter-${version}`);
    const about = { 'info/index.json': JSON.stringify(index), 'info/files': Object.keys(own).join('\n') };
    for (const [path, text] of Object.entries({ ...own, ...about })) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), text);
    }
    const name = `greeter-${version}-0.tar.bz2`;
    execaSync('sh', ['-ec', `chmod +x bin/*; tar cjf ${name} info bin etc`], { cwd });
    const archive = readFileSync(join(cwd, name));
    served[`/own/noarch/${name}`] = archive;
    packages[name] = { ...index, size: archive.length, sha256: createHash('sha256').update(archive).digest('hex') };
  }
  served['/own/noarch/repodata.json'] = JSON.stringify({ info: { subdir: 'noarch' }, packages });
  for (const platform of ['linux-64', 'linux-aarch64']) served[`/own/${platform}/repodata.json`] = '{"packages":{}}';
  return served;
}
