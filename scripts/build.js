// Installs and builds. Arguments name the steps to build, of client, node and web; none means all.
import { build, install } from './set-up.js';

const steps = process.argv.slice(2);
install();
build(steps.length > 0 ? steps : undefined);
