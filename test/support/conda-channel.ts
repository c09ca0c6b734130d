import { channelFiles } from './conda-files.mjs';
import { packageServer } from './package-server.ts';
import { scratch } from './scratch.ts';

export const channelWith = (...versions) => packageServer(channelFiles(scratch(), versions));
