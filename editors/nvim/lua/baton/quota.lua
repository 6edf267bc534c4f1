-- Tells the user when an agent on its own screen hits its limit, and goes on in another with one key.
-- `baton watch` is a process of its own, so that a Neovim in which Baton is never used starts no server.
local config = require("baton.config")

local M = {}

---@class baton.Alert A line that `baton watch` prints.
---@field text string It is empty when there is nothing to say.
---@field action string
---@field warns boolean
---@field arguments string[] Those of the `baton` command that does the action.

local KEY = "<Leader>g"

local alert ---@type baton.Alert?
local job ---@type integer?
local has_key = false

---@return string
local function offer()
	local key = has_key and vim.fn.keytrans(vim.keycode(KEY)) or ":Baton go"
	return alert and ("%s · %s: %s"):format(alert.text, key, alert.action) or ""
end

---The key is mapped only while there is an offer, and never over one of the user's own.
---@param new? baton.Alert
local function show(new)
	alert = new and new.text ~= "" and new or nil
	if has_key then
		pcall(vim.keymap.del, "n", KEY)
	end
	has_key = alert ~= nil and vim.fn.mapcheck(KEY, "n") == ""
	if has_key then
		vim.keymap.set("n", KEY, "<Cmd>Baton go<CR>", { desc = "Baton: go on with the work" })
	end
	vim.cmd("redrawstatus!")
	vim.api.nvim_exec_autocmds("User", { pattern = "BatonQuota", data = alert or {}, modeline = false })
	if alert then
		vim.notify(offer(), alert.warns and vim.log.levels.WARN or vim.log.levels.INFO, { title = "Baton" })
	end
end

---@return string text For 'statusline', where a click on it goes on too.
function M.line()
	return alert and ("%%@v:lua.require'baton.quota'.click@%s%%X"):format((offer():gsub("%%", "%%%%"))) or ""
end

function M.click()
	vim.cmd("Baton go")
end

---Does what is on offer. Without an offer, `baton` shows where the work stands and asks.
---@param agent string An agent to go on in instead, or "?" to be asked in any case.
---@return string? problem
function M.go(agent)
	local program, problem = config.program()
	if not program then
		return problem
	end
	local arguments = agent == "" and alert and alert.arguments or { "go", agent:match("^%w+") }
	show() -- A second press would start a second agent on the same work.
	return require("baton.windows").terminal({ program, unpack(arguments) })
end

---Watches the current directory, in place of any earlier one.
function M.watch()
	if job then
		vim.fn.jobstop(job)
		show()
	end
	local program, unfinished = config.get().watch and config.program(), ""
	job = program
			and vim.fn.jobstart({ program, "watch" }, {
				on_stdout = function(id, lines)
					lines[1] = unfinished .. lines[1]
					unfinished = table.remove(lines)
					if id == job and #lines > 0 then
						show(vim.json.decode(lines[#lines]))
					end
				end,
			})
		or nil
end

return M
