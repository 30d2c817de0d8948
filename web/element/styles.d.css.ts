/** The build turns the sheet into a string. */
declare const css: string;
export default css;
