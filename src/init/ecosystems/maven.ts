import { homedir } from 'node:os';
import { join } from 'node:path';
import { type Folder, textOfFile, urlsIn } from '../folder.ts';
import { type Project, present } from '../project.ts';
import { reportingFor } from './reports.ts';
import { toolchainEntry } from './versions.ts';

export async function maven(folder: Folder): Promise<Project | undefined> {
  const { has, read, version } = folder;
  if (!has('pom.xml')) return undefined;
  const levels = read('pom.xml').matchAll(
    /<(?:maven\.compiler\.)?(?:release|source|target|java\.version)>(?:1\.)?(\d+)</g,
  );
  const least = Math.max(0, ...[...levels].map(([, level]) => Number(level)));
  const stated = version(['java'], ['.java-version']) ?? /^java=(\d+)/m.exec(read('.sdkmanrc'))?.[1];
  const test = 'mvn --batch-mode --offline test';
  const settings = textOfFile(join(homedir(), '.m2/settings.xml')).replace(/<!--.*?-->/gs, '');
  const mirror = /<mirror>.*?<url>\s*(https?:[^<\s'@]+)\s*<\/url>/s.exec(settings)?.[1];
  const mirrors = `<mirrors><mirror><id>mirror</id><mirrorOf>*</mirrorOf><url>${mirror}</url></mirror></mirrors>`;
  return {
    name: 'Maven',
    toolchain: [toolchainEntry('openjdk', stated ?? `>=${least}`), 'maven'],
    // Maven's own JVM ends before optimised code pays off, and making it takes a core from the runs beside it.
    env: { MAVEN_OPTS: '-XX:TieredStopAtLevel=1' },
    checks: { test },
    reporting: reportingFor(test, folder),
    setup: {
      steps: present(
        mirror && `mkdir -p ~/.m2 && echo '<settings>${mirrors}</settings>' > ~/.m2/settings.xml`,
        // Maven fetches some plugins only as it comes to use them, so nothing short of the tests gets them all.
        'mvn --batch-mode --no-transfer-progress -Dmaven.test.failure.ignore test',
        "find . -name pom.xml -not -path '*/src/*' -execdir rm -rf target ';' 2>/dev/null || true",
      ),
      key: ['**/pom.xml', ...['.mvn'].filter(has)],
      registries: urlsIn(mirror ?? ''),
    },
  };
}
