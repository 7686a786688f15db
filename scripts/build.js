// Installs and builds. Arguments name the steps to build, of client, node, web and api-types.
// None means the first three.
import { build, install } from './set-up.js';

const steps = process.argv.slice(2);
install();
build(steps.length > 0 ? steps : undefined);
