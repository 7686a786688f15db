import { suite } from '../../testing/suites/suite.ts';

export default suite(['bench/fleet/fleet.bench.ts']);
