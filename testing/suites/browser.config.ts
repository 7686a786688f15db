import { suite } from './suite.ts';

export default suite(['apps/web/test/**/*.browser.ts']);
