import nock from 'nock';
import { isLoopback, keepToLoopback } from '../../src/demo/loopback.ts';

nock.disableNetConnect();
nock.enableNetConnect((address) => isLoopback(address.replace(/:\d+$/, '')));
// nock sees only HTTP. This covers raw sockets, and tests that switch nock off to watch a stream's timing.
keepToLoopback();
