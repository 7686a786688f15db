// `npm start`. The command runs in this very process, so that signals sent to npm reach it.
import { build, install } from './set-up.js';

install();
build();
process.argv.splice(2, 0, 'up', '--demo');
await import('../bin/laketender.js');
