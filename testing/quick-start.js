// Preloaded into each Node process of a suite's quick form. These live for seconds, which is too short for V8's
// optimising compilers to earn back their work: a third of the processor time of a server's start.
import process from 'node:process';
import { setFlagsFromString } from 'node:v8';

setFlagsFromString('--liftoff-only');
// Later releases have no such flag.
if (process.versions.node.startsWith('20.')) setFlagsFromString('--interrupt-budget=2000000');
