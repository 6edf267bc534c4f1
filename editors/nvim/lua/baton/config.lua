-- The user's options, and where the `baton` program is.
local M = {}

---@class baton.Options
---@field program? string The `baton` executable. Default: the one on PATH, or else in this clone's .venv.
---@field settings? table Baton's settings, nested as in config.toml.
---@field side? "left"|"right" Where the chat opens.
---@field width? number The chat's width: columns, or below 1 a share of the screen.
---@field watch? boolean Whether to say when an agent on its own screen hits its limit.
local DEFAULTS = { program = "", settings = vim.empty_dict(), side = "right", width = 0.42, watch = true }

local this_file = vim.fn.resolve(debug.getinfo(1, "S").source:sub(2))
local clone = vim.fn.fnamemodify(this_file, ":p:h:h:h:h:h")

---@return baton.Options options The default stands in place of each mistake.
---@return string[] mistakes
function M.get()
	local options, mistakes = vim.deepcopy(DEFAULTS), {}
	for name, value in pairs(vim.g.baton or {}) do
		if type(value) ~= type(DEFAULTS[name]) then
			table.insert(
				mistakes,
				("The option `%s` is unknown or has the wrong type. See :help baton-options"):format(name)
			)
		elseif not vim.deep_equal(value, {}) then
			options[name] = value
		end
	end
	return options, mistakes
end

---@return string? path
---@return string problem What to say if there is none.
function M.program()
	local chosen = vim.fs.normalize(M.get().program)
	local places = { "baton", clone .. "/.venv/bin/baton", clone .. "/.venv/Scripts/baton" }
	local problem = "The `baton` program is not on PATH. Install it: pipx install " .. vim.fn.shellescape(clone)
	if chosen ~= "" then
		places = { chosen }
		problem = ("Cannot run %s. Correct Baton's `program` option."):format(chosen)
	end
	for _, place in ipairs(places) do
		if vim.fn.executable(place) == 1 then
			return vim.fn.exepath(place), problem
		end
	end
	return nil, problem
end

return M
